// The conversation with the RM's scheduler port. Each reply is sent once, and the next call
// acknowledges it, so a caller stores what a reply held before it calls again.
import { hostname } from 'node:os';
import { pause, systemClock } from '../../protocol/clock.ts';
import type { Master } from './hadoop/hadoop.ts';
import type { AllocateRequest, Registration } from './hadoop/master.ts';
import type { Allocation } from './hadoop/records.ts';
import { isRemote } from './refusals.ts';

/** Also the longest that the RM goes without a heartbeat. */
export const HEARTBEAT_MS = 1000;

/** Never the next id, nor the one before it, so the RM can only answer with the id it expects. */
const NO_ID = -2;

export type Changes = Pick<AllocateRequest, 'asks' | 'release' | 'blacklist'>;
export const NO_CHANGES: Changes = { asks: [], release: [], blacklist: { add: [], remove: [] } };

export class Session {
  /** Of the last reply. */
  #position?: number;

  constructor(
    readonly master: Master,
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
    const reply = await this.master.allocate({ ...changes, responseId, progress });
    this.#position = reply.responseId;
    return reply;
  }

  /**
   * Keeps the application alive, and acknowledges nothing, for as long as `work` takes. The RM
   * counts a call as a heartbeat even if it refuses it, as it does after a restart.
   */
  async during<T>(work: Promise<T>): Promise<T> {
    const done = new AbortController();
    const stop = (): void => done.abort();
    work.then(stop, stop);
    this.closed.addEventListener('abort', stop);
    try {
      while (!this.closed.aborted) {
        await pause(systemClock, HEARTBEAT_MS, done.signal);
        if (done.signal.aborted) break;
        const previous = this.#position === undefined ? NO_ID : this.#position - 1;
        await this.#replay(previous).catch(() => {});
      }
    } finally {
      this.closed.removeEventListener('abort', stop);
    }
    this.closed.throwIfAborted();
    return work;
  }

  #replay(responseId: number): Promise<Allocation> {
    return this.master.allocate({ ...NO_CHANGES, responseId, progress: 0 });
  }
}
