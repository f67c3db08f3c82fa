// Finds the primary among the hosts, and finds it anew whenever a call is slow or fails.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Outage } from '../../table.ts';
import { inTime } from '../deadline.ts';
import { Primary, Replaced, type Schema, Unreplicated } from './primary.ts';
import { faultOf, probe, type ServerFacts } from './probe.ts';
import type { Host } from './url.ts';

/** A call that has taken this long starts a search, and goes on waiting. */
const SLOW_MS = 500;

/** Once one host has said that it is a working primary, the others have this long to contradict it. */
const GRACE_MS = 200;

/** Between the starts of two searches, each of which opens a connection to every host. */
const SEARCH_EVERY_MS = 200;

/**
 * The share of a call's time that a probe may take. The rest lets the call say which hosts were
 * silent.
 */
const PROBE_SHARE = 0.75;

type Found = [Host, ServerFacts];

/** The holder of the current `Primary`, which it replaces after a restart or a failover. */
export class Finder {
  #primary?: Primary;
  #searching?: Promise<void>;
  #searchedAt = -Infinity;
  /** Why the last search found no primary. */
  #faults: string[] = [];
  /** The latest that has been used. An earlier timeline of the same system is a deposed primary. */
  #latest?: Found;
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
      if (primary.facts.stalled) throw new Unreplicated(primary.host);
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

  /** Looks for the primary. It never rejects. */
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
    const [host, facts] = found;
    this.#latest = found;
    if (primary?.host === host && primary.facts.life === facts.life) {
      primary.facts = facts;
      if (!facts.stalled) primary.dropOverdue();
    } else {
      const onBroken = (): void => void this.#search();
      this.#use(new Primary(host, facts, this.schema, this.timeoutMs, onBroken));
    }
  }

  /** Returns, of the hosts that say that they are the primary, the one that was promoted last. */
  async #askAll(): Promise<Found | undefined> {
    const enough = new AbortController();
    setMaxListeners(0, enough.signal);
    const stop = (): void => enough.abort();
    this.#closed.signal.addEventListener('abort', stop);
    let grace: NodeJS.Timeout | undefined;
    const ask = async (host: Host): Promise<Found | string> => {
      const facts = await probe(host, PROBE_SHARE * this.timeoutMs, enough.signal);
      if (facts.standby) return `${host.name} is a standby`;
      const objection = this.#latest && objectionTo([host, facts], this.#latest);
      if (objection) return objection;
      if (!facts.stalled) grace ??= setTimeout(stop, GRACE_MS);
      return [host, facts];
    };
    const answers = await Promise.all(
      this.hosts.map((host) => ask(host).catch((error: unknown) => faultOf(host, error))),
    );
    clearTimeout(grace);
    this.#closed.signal.removeEventListener('abort', stop);
    const primaries = answers.filter((answer) => typeof answer !== 'string');
    const [best, ...others] = primaries.sort(([, a], [, b]) => b.timeline - a.timeline);
    this.#faults = best ? [] : (answers as string[]);
    const rival = best && others.find(([, other]) => areRivals(best[1], other));
    if (!rival) return best;
    this.#faults = [
      `${best[0].name} and ${rival[0].name} are both primaries, and neither has replaced the other`,
    ];
    return undefined;
  }

  #use(primary: Primary | undefined): void {
    this.#primary?.close();
    this.#primary = primary;
  }
}

/** Why a primary cannot have what the latest one acknowledged. An upgrade makes a new system in place. */
function objectionTo([host, facts]: Found, [lastHost, last]: Found): string | undefined {
  if (facts.system !== last.system) {
    return host === lastHost ? undefined : `${host.name} is no copy of ${lastHost.name}`;
  }
  if (facts.timeline >= last.timeline) return undefined;
  return `${host.name} has been replaced by a promotion`;
}

/** Each would take writes that the other never gets. Two names for one server have the same life. */
function areRivals(a: ServerFacts, b: ServerFacts): boolean {
  return a.life !== b.life && (a.system !== b.system || a.timeline === b.timeline);
}
