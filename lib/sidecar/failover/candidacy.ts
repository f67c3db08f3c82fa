// One sidecar's place among those of its cluster, as ZooKeeper has it.
import { EventEmitter, once } from 'node:events';
import { z } from 'zod';
import { pathAcl } from '../../zookeeper/access.ts';
import { Election } from '../../zookeeper/election.ts';
import { ActiveSidecar, decode, sidecarPaths } from '../../zookeeper/layout.ts';
import type { Acl, Hold, Session } from '../../zookeeper/session.ts';

const Incumbent = ActiveSidecar.extend({ driver: z.string().optional() });
export type Incumbent = z.infer<typeof Incumbent>;

/** The value of `_sidecars/ailing`. */
const Plea = z.object({
  epoch: z.int(),
  lacks: z.enum(['the RM', 'the functions']).array().min(1),
});
export type Lack = z.infer<typeof Plea>['lacks'][number];

/** A standby's claim to be the one that relieves the active sidecar. */
export interface Turn {
  granted: Promise<void>;
  held(): boolean;
  release(): Promise<void>;
}

export class Candidacy {
  /** The active sidecar, which may be this one. */
  incumbent?: Incumbent;
  readonly #paths: ReturnType<typeof sidecarPaths>;
  readonly #election: Election;
  readonly #changes = new EventEmitter();
  readonly #stops: (() => void)[];
  /** `incumbent` has been read in this session. */
  #informed = false;
  #grace?: NodeJS.Timeout;
  #plea?: z.infer<typeof Plea>;

  constructor(
    private readonly session: Session,
    cluster: string,
    private readonly self: Omit<Incumbent, 'epoch'>,
    private readonly acl: Acl,
    onIncumbent: (incumbent?: Incumbent) => void,
  ) {
    const changed = (): void => void this.#changes.emit('change');
    this.#paths = sidecarPaths(cluster);
    const data = JSON.stringify(self);
    this.#election = new Election(session, {
      path: this.#paths.queue,
      data,
      acl,
      pathAcl: pathAcl(acl),
      onChange: changed,
    });
    this.#stops = [
      session.watchData(this.#paths.active, (text) => {
        this.incumbent = decode(Incumbent, text);
        this.#informed = true;
        if (this.incumbent) this.#endGrace();
        onIncumbent(this.incumbent);
        changed();
      }),
      session.watchData(this.#paths.ailing, (text) => {
        this.#plea = decode(Plea, text);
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

  /** An active sidecar that has had to stand again stays in office, wherever it is in the queue. */
  get elected(): boolean {
    return this.#election.first && this.#informed && !this.incumbent && !this.#grace;
  }

  /** What the active sidecar says that it cannot reach, in words. */
  get ailing(): string | undefined {
    const plea = this.#plea;
    return plea && plea.epoch === this.incumbent?.epoch ? plea.lacks.join(' and ') : undefined;
  }

  /** Resolves at the next news from ZooKeeper. Rejects if the signal aborts first. */
  async changed(signal: AbortSignal): Promise<void> {
    await once(this.#changes, 'change', { signal });
  }

  /** Rejects if the signal aborts first. */
  async until(elected: boolean, signal: AbortSignal): Promise<void> {
    while (this.elected !== elected) await this.changed(signal);
  }

  /** Tells the others, and the workers. `deposed` is called if one with a higher epoch has. */
  takeOffice(epoch: number, inOffice: () => void, deposed: () => void): Hold {
    return this.session.hold(this.#paths.active, JSON.stringify({ ...this.self, epoch }), {
      acl: this.acl,
      replaces: (existing) => (decode(Incumbent, existing)?.epoch ?? -1) < epoch,
      onHeld: inOffice,
      onLost: deposed,
    });
  }

  /** Asks the standbys for relief, until the hold is released. */
  plead(epoch: number, lacks: Lack[]): Hold {
    return this.session.hold(this.#paths.ailing, JSON.stringify({ epoch, lacks }), {
      acl: this.acl,
      replaces: (existing) => (decode(Plea, existing)?.epoch ?? -1) < epoch,
    });
  }

  volunteer(): Turn {
    let onHeld = (): void => {};
    const granted = new Promise<void>((resolve) => (onHeld = resolve));
    const options = { acl: this.acl, onHeld };
    const hold = this.session.hold(this.#paths.relief, JSON.stringify(this.self), options);
    return { granted, held: () => hold.held, release: () => hold.release() };
  }

  standAgain(): void {
    this.#election.standAgain();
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
