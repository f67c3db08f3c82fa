// A worker's calls to the sidecar, which outlast a failover.
import { setTimeout as sleep } from 'node:timers/promises';
import { systemClock, within } from '../base/clock.ts';
import { ProblemBody } from '../protocol/problem.ts';
import { decode } from '../zookeeper/layout.ts';
import { exchange } from './http.ts';
import { HttpUrl } from './settings.ts';

/**
 * The time for one try. An answer is stored before the sidecar replies, which may take a few
 * commits.
 */
const TIMEOUT_MS = 15_000;
const FIRST_PAUSE_MS = 50;
/** Short beside a failover, yet long enough that 5,000 waiting workers do not flood the standby. */
const LONGEST_PAUSE_MS = 2000;

/** These mean that the token is bad or the container is no longer live, so no retry can help. */
const FINAL_STATUSES = [401, 409];
const BUSY_STATUSES = [408, 429];

export interface SidecarCall {
  path: string;
  /** Returns the body of a POST. It is called for each try, so a retry sends the latest. */
  body?: () => string;
  waitMs?: number;
  signal: AbortSignal;
}

/**
 * Calls the sidecar until one answers. Tries alternate between the URL that the container was given
 * and the one that ZooKeeper names as active.
 */
export class SidecarLink {
  readonly #token: string;
  readonly #given: string;
  readonly #dismissal = new AbortController();
  readonly #tries = new Set<AbortController>();
  readonly #log: (message: string) => void;
  #active?: string;
  #informed = false;
  #url: string;

  constructor(url: string, token: string, log: (message: string) => void) {
    this.#url = this.#given = trimmed(url);
    this.#token = token;
    this.#log = log;
  }

  /** Aborts once the sidecar has refused this container for good. */
  get dismissed(): AbortSignal {
    return this.#dismissal.signal;
  }

  /** Takes the URL that ZooKeeper gives for the active sidecar, if there is one. */
  follow(url?: string): void {
    const [before, informed] = [this.#active, this.#informed];
    this.#informed = true;
    if (!url || !HttpUrl.safeParse(url).success) return;
    this.#active = trimmed(url);
    // The first URL from ZooKeeper is no failover: it may be our own sidecar by another name.
    if (!informed || before === this.#active) return;
    // A sidecar that is paused or cut off would keep the calls in flight until they time out.
    this.#url = this.#active;
    for (const attempt of this.#tries) attempt.abort(new Error('another sidecar took over'));
  }

  /** Returns the reply's text. It rejects only if the call is refused or its signal aborts. */
  async call(call: SidecarCall): Promise<string> {
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      call.signal.throwIfAborted();
      this.dismissed.throwIfAborted();
      const url = this.#url;
      const { status, text } = await this.#tryOnce(url, call);
      if (status >= 200 && status < 300) return text;
      call.signal.throwIfAborted();
      const problem = decode(ProblemBody, text);
      // A reply that is not a `Problem` comes from something else, such as the port's next owner.
      if (problem && status < 500 && !BUSY_STATUSES.includes(status)) {
        const error = new Error(`The sidecar refused: ${problem.detail}`);
        if (FINAL_STATUSES.includes(status)) this.#dismissal.abort(error);
        throw error;
      }
      if (pauseMs === FIRST_PAUSE_MS) this.#log(`No answer from the sidecar at ${url}. Retrying.`);
      // The active one is worth waiting for if it answers at all: the given one may be paused.
      const stays = this.#url !== url || (problem && url === this.#active);
      if (!stays) this.#url = url === this.#given ? (this.#active ?? url) : this.#given;
      await sleep(pauseMs * (0.5 + Math.random() / 2), undefined, { signal: call.signal });
    }
  }

  /** Makes one try. Status 0 stands for no reply. */
  async #tryOnce(url: string, call: SidecarCall): Promise<{ status: number; text: string }> {
    const attempt = new AbortController();
    const headers = {
      authorization: `Bearer ${this.#token}`,
      ...(call.body && { 'content-type': 'application/json' }),
    };
    const send = (limit: AbortSignal): ReturnType<typeof exchange> => {
      limit.addEventListener('abort', () => attempt.abort());
      return exchange(url + call.path, { headers, body: call.body?.(), signal: attempt.signal });
    };
    this.#tries.add(attempt);
    try {
      return await within(systemClock, TIMEOUT_MS + (call.waitMs ?? 0), send, call.signal);
    } catch {
      return { status: 0, text: '' };
    } finally {
      this.#tries.delete(attempt);
    }
  }
}

const trimmed = (url: string): string => url.replace(/\/+$/, '');
