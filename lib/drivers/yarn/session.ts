// The conversation with the RM's scheduler port. Each reply is sent once, and the next call
// acknowledges it, so a caller stores what a reply held before it calls again.
import { hostname } from 'node:os';
import { type Clock, pause } from '../../base/clock.ts';
import type { Master } from './hadoop/hadoop.ts';
import type { AllocateRequest, Registration } from './hadoop/master.ts';
import type { Allocation } from './hadoop/records.ts';
import { isRemote } from './refusals.ts';

/** The longest that the RM goes without a heartbeat. */
export const HEARTBEAT_MS = 1000;

/**
 * A reply id that is never the next, nor the one before it, so the RM answers with the id that it
 * expects.
 */
const NO_ID = -2;

/** The exceptions with which the RM applies nothing of a call, because of one of its asks. */
export const BAD_ASK = ['InvalidResourceRequestException', 'InvalidLabelResourceRequestException'];

/** What one allocate tells the RM. */
export type Changes = Pick<AllocateRequest, 'asks' | 'release' | 'blacklist'>;
/** The changes of a call that only fetches news. */
export const NO_CHANGES: Changes = { asks: [], release: [], blacklist: { add: [], remove: [] } };

/** Numbers a master's calls, so that no reply is acknowledged unseen. */
export class Session {
  /** The id of the last reply, if that is known. */
  #position?: number;

  constructor(
    readonly master: Master,
    private readonly clock: Clock,
    private readonly closed: AbortSignal,
  ) {}

  /**
   * The RM's last reply, which may never have been stored. Its id comes from the RM: idle heartbeats
   * commit nothing, so a stored one would be stale, and after a second `register` it could by chance
   * be the next, and acknowledge that reply unseen.
   */
  async lastReply(): Promise<Allocation | undefined> {
    this.#position = undefined;
    try {
      return await this.#replay(NO_ID);
    } catch (error) {
      if (isRemote(error, 'ApplicationMasterNotRegisteredException')) return undefined;
      const expected = isRemote(error) && /expect responseId to be (\d+)/.exec(error.detail)?.[1];
      if (!expected) throw error;
      this.#position = Number(expected);
      return this.#replay(this.#position - 1);
    }
  }

  async register(trackingUrl: string): Promise<Registration> {
    const registration = await this.master.register({ host: hostname(), trackingUrl });
    this.#position = 0;
    return registration;
  }

  async allocate(changes: Changes, progress: number): Promise<Allocation> {
    const responseId = this.#position ?? NO_ID;
    this.#position = undefined;
    const reply = await this.master
      .allocate({ ...changes, responseId, progress })
      .catch((error: unknown) => {
        if (isRemote(error, ...BAD_ASK)) this.#position = responseId;
        throw error;
      });
    if (reply.foreign) throw new Error("Another sidecar is calling YARN as this run's master.");
    this.#position = reply.responseId;
    return reply;
  }

  /**
   * Keeps the application alive, and acknowledges nothing, for as long as `work` takes. The RM
   * counts a call as a heartbeat even if it refuses it, as it does after a restart.
   */
  async during<T>(work: Promise<T>): Promise<T> {
    let settled = false;
    const settle = (): boolean => (settled = true);
    const done = work.then(settle, settle);
    // Once another master has moved on, our last id may come round again as the RM's next.
    for (let ours = true; ;) {
      await pause(this.clock, HEARTBEAT_MS, this.closed, done);
      if (settled || this.closed.aborted) break;
      const id: number = ours && this.#position !== undefined ? this.#position - 1 : NO_ID;
      ours = await this.#replay(id).then(
        ({ foreign }) => !foreign,
        () => false,
      );
    }
    this.closed.throwIfAborted();
    return work;
  }

  #replay(responseId: number): Promise<Allocation> {
    return this.master.allocate({ ...NO_CHANGES, responseId, progress: 0 });
  }
}
