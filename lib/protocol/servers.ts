// The function servers that HERDWICK_URL lists. They share one store, so a call may go to any. This
// chooses one, and leaves it when it fails or goes silent. It repeats no call: its callers know how.
import { type Clock, MAX_TIMER_MS, pause } from '../base/clock.ts';
import { isRecent } from './contact.ts';
import { Problem } from './problem.ts';

/** The part of `fetch` that callers use, so that one may call the functions in its own process. */
export type Fetch = (request: Request) => Promise<Response>;

/** A server that has not been heard for this long is asked whether it is there. */
const QUIET_MS = 1_000;

/** When a call begins, each server has this long to answer before the next is asked too. */
const HEAD_START_MS = 500;

/**
 * How long a server that already has a call has to answer before the next is asked too. It is
 * longer, as repeating that call would be a waste.
 */
const SILENCE_MS = 2_000;

/**
 * Splits a list of URLs. A comma divides only before a scheme, so a URL with one in its path is
 * still one URL.
 */
export const splitUrls = (list: string): string[] =>
  list
    .trim()
    .replace(/\s*,$/, '')
    .split(/\s*,\s*(?=\w+:\/\/)/);

/** A list with another divider, or with a scheme left out, would pass for one URL with a long path. */
const MISDIVIDED = /[\s;]\w+:\/\/|\/,/;

/**
 * Returns the distinct URLs in a list, each with no slash at its end, or undefined if one is not a
 * plain http:// or https:// URL.
 */
export function parseUrls(list: string): string[] | undefined {
  const urls = splitUrls(String(list)).map((text) => {
    const url = URL.canParse(text) && !MISDIVIDED.test(text) ? new URL(text) : undefined;
    const plain = url && /^https?:$/.test(url.protocol) && !url.username && !url.password;
    return plain ? url.origin + url.pathname.replace(/\/+$/, '') : '';
  });
  return urls.includes('') ? undefined : [...new Set(urls)];
}

/** Sends calls to one server of a list, and moves to another when that one fails or goes silent. */
export class Servers {
  #current: string;
  readonly #heardAt = new Map<string, number>();
  /** The roll calls that are under way, which calls share. */
  readonly #asking = new Map<string, Promise<string | undefined>>();

  constructor(
    readonly urls: string[],
    private readonly fetch: Fetch,
    private readonly clock: Clock,
  ) {
    this.#current = urls[0]!;
  }

  /**
   * Sends one try to one server. It aborts `attempt` if that server goes silent while another
   * answers. `signal` is the caller's own, whose aborting says nothing of a server.
   */
  call<T>(
    attempt: AbortController,
    signal: AbortSignal | undefined,
    send: (url: string) => Promise<T>,
  ): Promise<T> {
    if (this.urls.length === 1) return send(this.#current);
    return this.#callOneOfMany(attempt, signal ?? new AbortController().signal, send);
  }

  async #callOneOfMany<T>(
    attempt: AbortController,
    signal: AbortSignal,
    send: (url: string) => Promise<T>,
  ): Promise<T> {
    // An order that is sent to a silent server could still arrive, long after its repeat.
    if (this.#isQuiet(this.#current)) {
      await pause(this.clock, MAX_TIMER_MS, signal, this.#rollCall(this.#current, HEAD_START_MS));
    }
    signal.throwIfAborted();
    const url = this.#current;
    const over = new AbortController();
    void this.#watch(url, attempt, over.signal);
    try {
      const result = await send(url);
      this.#heardAt.set(url, this.clock.now());
      return result;
    } catch (error) {
      // A server that has lost the store says `unavailable`, and another may still have it.
      const failed = !(error instanceof Problem) || error.kind === 'unavailable';
      if (failed && !signal.aborted) this.#leave(url);
      throw error;
    } finally {
      over.abort();
    }
  }

  /**
   * Aborts a call whose server has gone silent while another answers. A long poll is silent too, so
   * only a separate health check tells whether its server is still there.
   */
  async #watch(url: string, attempt: AbortController, over: AbortSignal): Promise<void> {
    for (;;) {
      await pause(this.clock, QUIET_MS, over);
      if (over.aborted) return;
      if (!this.#isQuiet(url)) continue;
      const first = await this.#rollCall(url, SILENCE_MS);
      if (first && first !== url && !over.aborted) {
        return attempt.abort(new Error('it has gone silent'));
      }
    }
  }

  /**
   * Whether a server has not been heard lately. A clock that has stepped, either way, only causes
   * an extra health check.
   */
  #isQuiet(url: string): boolean {
    return !isRecent(this.#heardAt.get(url) ?? null, this.clock.now(), QUIET_MS);
  }

  #leave(url: string): void {
    this.#heardAt.delete(url);
    if (this.#current === url) this.#current = this.#inTurnFrom(url)[1]!;
  }

  #inTurnFrom(url: string): string[] {
    const at = this.urls.indexOf(url);
    return [...this.urls.slice(at), ...this.urls.slice(0, at)];
  }

  /** Gives the first server to answer, if any does. If that is not `url`, it takes its place. */
  #rollCall(url: string, headStartMs: number): Promise<string | undefined> {
    const key = `${headStartMs} ${url}`;
    const asking =
      this.#asking.get(key) ??
      this.#firstToAnswer(this.#inTurnFrom(url), headStartMs).then((first) => {
        this.#asking.delete(key);
        if (first) this.#heardAt.set(first, this.clock.now());
        if (first && this.#current === url) this.#current = first;
        return first;
      });
    this.#asking.set(key, asking);
    return asking;
  }

  async #firstToAnswer(urls: string[], headStartMs: number): Promise<string | undefined> {
    const done = new AbortController();
    const { signal } = done;
    let first: string | undefined;
    const ask = async (url: string): Promise<void> => {
      // This request holds no token, and its route reads no store.
      const request = new Request(`${url}/healthz`, { redirect: 'manual', signal });
      const reply = (await (await this.fetch(request)).json()) as { ok?: unknown };
      // A request follows its signal only while something refers to it, so it is used once more.
      if (reply.ok !== true || request.signal.aborted) return;
      first = url;
      done.abort();
    };
    const asked: Promise<void>[] = [];
    for (const [index, url] of urls.entries()) {
      if (signal.aborted) break;
      asked.push(ask(url).catch(() => {}));
      await pause(this.clock, index === 0 ? headStartMs : HEAD_START_MS, signal, asked.at(-1));
    }
    await pause(this.clock, SILENCE_MS, signal, Promise.all(asked));
    done.abort();
    return first;
  }
}
