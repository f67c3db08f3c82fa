// Finds the primary among the hosts, and finds it anew whenever a call is slow or fails.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { inTime } from '../../../lib/store/backends/deadline.ts';
import { Outage } from '../../../lib/store/table.ts';
import { Primary, Replaced, Unreplicated, type Schema } from './primary.ts';
import { faultOf, probe, type Standing } from './probe.ts';
import type { Host } from './url.ts';

/** A call that has taken this long starts a search, and goes on waiting. */
const SLOW_MS = 500;

/** Once one host has said that it is a working primary, the others have this long to contradict it. */
const GRACE_MS = 200;

/** Between the starts of two searches, each of which opens a connection to every host. */
const SEARCH_EVERY_MS = 200;

/** Of a call's time. The rest lets the call say which hosts were silent. */
const PROBE_SHARE = 0.75;

export class Finder {
  #primary?: Primary;
  #searching?: Promise<void>;
  #searchedAt = -Infinity;
  /** Why the last search found no primary. */
  #faults: string[] = [];
  /** The latest that has been used. An earlier timeline of the same system is a deposed primary. */
  #latest?: Standing;
  readonly #closed = new AbortController();

  constructor(
    private readonly hosts: Host[],
    private readonly schema: Schema,
    private readonly timeoutMs: number,
  ) {
    setMaxListeners(0, this.#closed.signal);
  }

  /** Does the work on the primary, within the deadline. Any failure is an `Outage`. */
  async call<T>(work: (primary: Primary) => Promise<T>): Promise<T> {
    const slow = setTimeout(() => void this.#search(), SLOW_MS);
    let primary = this.#primary;
    const attempt = async (): Promise<T> => {
      if (!primary) await this.#search();
      primary = this.#primary;
      if (!primary) throw this.#noPrimary();
      return work(primary);
    };
    try {
      return await inTime(attempt(), this.timeoutMs);
    } catch (error) {
      if (!primary) throw this.#noPrimary();
      void this.#search();
      if (error instanceof Replaced || error instanceof Unreplicated) throw error;
      if (primary.standing.stalled) throw new Unreplicated(primary.host);
      throw new Outage(`PostgreSQL at ${faultOf(primary.host, error)}`, error);
    } finally {
      clearTimeout(slow);
    }
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await this.#searching;
    this.#use(undefined);
  }

  #noPrimary(): Outage {
    const faults = this.#faults.join(', and ') || 'no host answered in time';
    return new Outage(`PostgreSQL has no usable primary: ${faults}`);
  }

  /** It never rejects. */
  #search(): Promise<void> {
    return (this.#searching ??= this.#searchOnce().finally(() => (this.#searching = undefined)));
  }

  async #searchOnce(): Promise<void> {
    await sleep(Math.max(0, this.#searchedAt + SEARCH_EVERY_MS - performance.now()));
    if (this.#closed.signal.aborted) return;
    this.#searchedAt = performance.now();
    const found = await this.#askAll();
    if (this.#closed.signal.aborted) return;
    const primary = this.#primary;
    if (!found) return this.#use(undefined);
    const [host, standing] = found;
    this.#latest = standing;
    if (primary?.host === host && primary.standing.life === standing.life) {
      primary.standing = standing;
      if (!standing.stalled) primary.dropOverdue();
    } else {
      const onBroken = (): void => void this.#search();
      this.#use(new Primary(host, standing, this.schema, this.timeoutMs, onBroken));
    }
  }

  /** Of those that say that they are the primary, the one that was promoted last. */
  async #askAll(): Promise<[Host, Standing] | undefined> {
    const enough = new AbortController();
    setMaxListeners(0, enough.signal);
    const stop = (): void => enough.abort();
    this.#closed.signal.addEventListener('abort', stop);
    let grace: NodeJS.Timeout | undefined;
    const ask = async (host: Host): Promise<[Host, Standing] | string> => {
      const standing = await probe(host, PROBE_SHARE * this.timeoutMs, enough.signal);
      if (standing.standby) return `${host.name} is a standby`;
      if (standing.system === this.#latest?.system && standing.timeline < this.#latest.timeline) {
        return `${host.name} has been replaced by a promotion`;
      }
      if (!standing.stalled) grace ??= setTimeout(stop, GRACE_MS);
      return [host, standing];
    };
    const answers = await Promise.all(
      this.hosts.map((host) => ask(host).catch((error: unknown) => faultOf(host, error))),
    );
    clearTimeout(grace);
    this.#closed.signal.removeEventListener('abort', stop);
    const primaries = answers.filter((answer) => typeof answer !== 'string');
    this.#faults = primaries.length > 0 ? [] : (answers as string[]);
    return primaries.sort(([, a], [, b]) => b.timeline - a.timeline)[0];
  }

  #use(primary: Primary | undefined): void {
    this.#primary?.close();
    this.#primary = primary;
  }
}
