// One sidecar's place among those of its cluster, as ZooKeeper has it.
import { EventEmitter, once } from 'node:events';
import { z } from 'zod';
import { pathAcl } from '../../zookeeper/access.ts';
import { Election } from '../../zookeeper/election.ts';
import { ActiveSidecar, decode, sidecarPaths } from '../../zookeeper/layout.ts';
import type { Acl, Hold, Session } from '../../zookeeper/session.ts';

const Active = ActiveSidecar.extend({ driver: z.string().optional() });
export type Active = z.infer<typeof Active>;

/** The value of `_sidecars/ailing`. */
const ReliefRequest = z.object({
  epoch: z.int(),
  lacks: z.enum(['the RM', 'the functions']).array().min(1),
});
export type Lack = z.infer<typeof ReliefRequest>['lacks'][number];

/** A standby's claim to be the one that relieves the active sidecar. */
export interface Turn {
  granted: Promise<void>;
  held(): boolean;
  release(): Promise<void>;
}

export class SidecarElection {
  /** The active sidecar, which may be this one. */
  active?: Active;
  readonly #paths: ReturnType<typeof sidecarPaths>;
  readonly #queue: Election;
  readonly #changes = new EventEmitter();
  readonly #stops: (() => void)[];
  /** `active` has been read in this session. */
  #informed = false;
  #grace?: NodeJS.Timeout;
  #reliefRequest?: z.infer<typeof ReliefRequest>;

  constructor(
    private readonly session: Session,
    cluster: string,
    private readonly self: Omit<Active, 'epoch'>,
    private readonly acl: Acl,
    onActive: (active?: Active) => void,
  ) {
    const changed = (): void => void this.#changes.emit('change');
    this.#paths = sidecarPaths(cluster);
    const data = JSON.stringify(self);
    this.#queue = new Election(session, {
      path: this.#paths.queue,
      data,
      acl,
      pathAcl: pathAcl(acl),
      onChange: changed,
    });
    this.#stops = [
      session.watchData(this.#paths.active, (text) => {
        this.active = decode(Active, text);
        this.#informed = true;
        if (this.active) this.#endGrace();
        onActive(this.active);
        changed();
      }),
      session.watchData(this.#paths.ailing, (text) => {
        this.#reliefRequest = decode(ReliefRequest, text);
        changed();
      }),
      session.on('renewed', () => {
        this.#informed = false;
        // If ZooKeeper has lost its data, the active sidecar is alive and on its way back too.
        this.#endGrace();
        this.#grace = setTimeout(() => {
          this.#endGrace();
          changed();
        }, session.timeoutMs);
      }),
    ];
  }

  /** An active sidecar that has had to queue again stays active, wherever it is in the queue. */
  get elected(): boolean {
    return this.#queue.first && this.#informed && !this.active && !this.#grace;
  }

  /** What the active sidecar says that it cannot reach, in words. */
  get activeLacks(): string | undefined {
    const request = this.#reliefRequest;
    return request && request.epoch === this.active?.epoch
      ? request.lacks.join(' and ')
      : undefined;
  }

  /** Resolves at the next news from ZooKeeper. Rejects if the signal aborts first. */
  async changed(signal: AbortSignal): Promise<void> {
    await once(this.#changes, 'change', { signal });
  }

  /** Rejects if the signal aborts first. */
  async until(elected: boolean, signal: AbortSignal): Promise<void> {
    while (this.elected !== elected) await this.changed(signal);
  }

  /** Tells the others, and the workers. `onReplaced` is called if one with a higher epoch has. */
  becomeActive(epoch: number, onAnnounced: () => void, onReplaced: () => void): Hold {
    return this.session.hold(this.#paths.active, JSON.stringify({ ...this.self, epoch }), {
      acl: this.acl,
      replaces: (existing) => (decode(Active, existing)?.epoch ?? -1) < epoch,
      onHeld: onAnnounced,
      onLost: onReplaced,
    });
  }

  /** Asks the standbys for relief, until the hold is released. */
  askForRelief(epoch: number, lacks: Lack[]): Hold {
    return this.session.hold(this.#paths.ailing, JSON.stringify({ epoch, lacks }), {
      acl: this.acl,
      replaces: (existing) => (decode(ReliefRequest, existing)?.epoch ?? -1) < epoch,
    });
  }

  volunteer(): Turn {
    let onHeld = (): void => {};
    const granted = new Promise<void>((resolve) => (onHeld = resolve));
    const options = { acl: this.acl, onHeld };
    const hold = this.session.hold(this.#paths.relief, JSON.stringify(this.self), options);
    return { granted, held: () => hold.held, release: () => hold.release() };
  }

  requeue(): void {
    this.#queue.standAgain();
  }

  /** Its nodes go with the session. */
  close(): void {
    for (const stop of this.#stops) stop();
    this.#endGrace();
  }

  #endGrace(): void {
    clearTimeout(this.#grace);
    this.#grace = undefined;
  }
}
