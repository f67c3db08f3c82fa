// One sidecar's place among those of its cluster, as ZooKeeper has it.
import { EventEmitter, once } from 'node:events';
import { z } from 'zod';
import { pathAcl } from '../../zookeeper/access.ts';
import { Election } from '../../zookeeper/election.ts';
import { ActiveSidecar, decode, sidecarPaths } from '../../zookeeper/layout.ts';
import type { Acl, Session } from '../../zookeeper/session.ts';
import { Ephemeral } from '../../zookeeper/session/ephemeral.ts';
import { watchData } from '../../zookeeper/session/watch.ts';

/** The value of `_sidecars/active`: the active sidecar's URL, epoch and driver. */
const Active = ActiveSidecar.extend({ driver: z.string().optional() });
/** The active sidecar, as it has announced itself. */
export type Active = z.infer<typeof Active>;

/** The value of `_sidecars/ailing`, by which the active sidecar asks a standby to take over. */
const ReliefRequest = z.object({
  epoch: z.int(),
  lacks: z.enum(['the RM', 'the functions']).array().min(1),
});
/** Something that the active sidecar needs and cannot reach. */
export type Lack = z.infer<typeof ReliefRequest>['lacks'][number];

/** A standby's claim to be the one that relieves the active sidecar. */
export interface Turn {
  granted: Promise<void>;
  held(): boolean;
  release(): Promise<void>;
}

/** One sidecar's view of the election, and its nodes in ZooKeeper. */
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
      watchData(session, this.#paths.active, (text) => {
        this.active = decode(Active, text);
        this.#informed = true;
        if (this.active) this.#endGrace();
        onActive(this.active);
        changed();
      }),
      watchData(session, this.#paths.ailing, (text) => {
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

  /**
   * Whether this sidecar should become active. To be first in the queue is not enough. An active
   * sidecar that has had to queue again stays active, wherever it is in the queue.
   */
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

  /** Resolves once `elected` has the given value. Rejects if the signal aborts first. */
  async until(elected: boolean, signal: AbortSignal): Promise<void> {
    while (this.elected !== elected) await this.changed(signal);
  }

  /**
   * Announces this sidecar to the others and to the workers. `onAnnounced` is called once ZooKeeper
   * has that, and `onReplaced` if a sidecar with a higher epoch has done the same.
   */
  becomeActive(epoch: number, onAnnounced: () => void, onReplaced: () => void): Ephemeral {
    return new Ephemeral(
      this.session,
      this.#paths.active,
      JSON.stringify({ ...this.self, epoch }),
      {
        acl: this.acl,
        replaces: (existing) => (decode(Active, existing)?.epoch ?? -1) < epoch,
        onHeld: onAnnounced,
        onLost: onReplaced,
      },
    );
  }

  /** Asks the standbys for relief, until the hold is released. */
  askForRelief(epoch: number, lacks: Lack[]): Ephemeral {
    return new Ephemeral(this.session, this.#paths.ailing, JSON.stringify({ epoch, lacks }), {
      acl: this.acl,
      replaces: (existing) => (decode(ReliefRequest, existing)?.epoch ?? -1) < epoch,
    });
  }

  /** Claims the turn to relieve the active sidecar, which one standby has at a time. */
  volunteer(): Turn {
    let onHeld = (): void => {};
    const granted = new Promise<void>((resolve) => (onHeld = resolve));
    const options = { acl: this.acl, onHeld };
    const hold = new Ephemeral(
      this.session,
      this.#paths.relief,
      JSON.stringify(this.self),
      options,
    );
    return { granted, held: () => hold.held, release: () => hold.release() };
  }

  /** Goes to the back of the queue, so that another sidecar tries next. */
  requeue(): void {
    this.#queue.requeue();
  }

  /** Stops watching. The sidecar's nodes go with the session. */
  close(): void {
    for (const stop of this.#stops) stop();
    this.#endGrace();
  }

  #endGrace(): void {
    clearTimeout(this.#grace);
    this.#grace = undefined;
  }
}
