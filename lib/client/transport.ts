// The client's HTTP: the choice of a server, deadlines, retries, and errors that hide the token.
import { pause, systemClock } from '../base/clock.ts';
import { Problem } from '../protocol/problem.ts';
import { parseUrls, Servers } from '../protocol/servers.ts';
import type { CallOptions, HerdwickOptions } from './options.ts';
import { Unreachable, unreachable } from './unreachable.ts';

/** The time for one try, which is longer than the largest change takes to commit. */
const TIMEOUT_MS = 20_000;

/**
 * How long failures are retried in silence. It covers a conflict or a quick restart, and is about
 * as long as someone at a prompt will wait.
 */
const RETRY_MS = 5_000;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1_000;

/** What a gateway answers when the function behind it is slow, throttled or being replaced. */
const GATEWAY_STATUSES = [429, 502, 503, 504];

export interface ClientOptions extends HerdwickOptions {
  /** The time for one try, on top of the call's own `waitMs`. */
  timeoutMs?: number;
  /** How long a call may keep failing before that counts as an outage. */
  retryMs?: number;
}

export interface Call extends CallOptions {
  method: 'GET' | 'PUT' | 'POST' | 'DELETE';
  path: string;
  query?: { waitMs?: number } & Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
  body?: unknown;
  /**
   * Called before a repeat of a try that may have arrived. A later refusal may be due to that try.
   */
  onRetry?: () => void;
}

export interface Reply<Body> {
  body: Body;
  etag?: string;
}

/**
 * Sends calls with a deadline, and repeats those that may have been lost. With an `onOutage` it goes
 * on for as long as that lets it. Every try is the same request, so an order keeps its key.
 */
export class Transport {
  // Private at run time too, so that logging a client does not print its token.
  readonly #options: ClientOptions;
  readonly #servers: Servers;
  #everAnswered = false;

  constructor(options: ClientOptions) {
    const { fetch: send = (request) => fetch(request) } = options;
    this.#servers = new Servers(checkUrls(options.url), send, systemClock);
    this.#options = { ...options, token: checkToken(options.token) };
  }

  /** Sends a call, and returns its reply or throws a `Problem`. */
  async send<Body>(call: Call): Promise<Reply<Body>> {
    const { onOutage = this.#options.onOutage } = call;
    const { retryMs = RETRY_MS } = this.#options;
    let failedAt: number | undefined;
    let mayHaveArrived = false;
    let otherServers = this.#servers.urls.length - 1;
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      try {
        const attempt = new AbortController();
        const reply = await this.#servers.call(attempt, call.signal, (url) =>
          this.#tryOnce<Body>(url, call, attempt),
        );
        this.#everAnswered = true;
        return reply;
      } catch (error) {
        call.signal?.throwIfAborted();
        if (!(error instanceof Problem)) throw error;
        this.#everAnswered ||= !(error instanceof Unreachable);
        if (error.kind !== 'unavailable' && error.kind !== 'no-answer') throw error;
        // A server that vanishes in the middle of a call is probably restarting.
        mayHaveArrived ||= !(error instanceof Unreachable) || error.lost;
        // It is no outage until each server of a list has had its turn.
        if (error.kind === 'unavailable' && otherServers-- > 0) {
          if (mayHaveArrived) call.onRetry?.();
          continue;
        }
        // A server that has never answered is more likely a wrong URL than an outage.
        if (!mayHaveArrived && !this.#everAnswered) throw error;

        failedAt ??= performance.now();
        const awayMs = Math.round(performance.now() - failedAt);
        if (!mayHaveArrived || error.kind === 'no-answer' || awayMs >= retryMs) {
          if (mayHaveArrived && error.kind === 'unavailable' && call.method !== 'GET') {
            error.message += ' The change may or may not have been made.';
          }
          if (!onOutage) throw error;
          onOutage(error, awayMs);
        }
      }
      await pause(systemClock, pauseMs * (0.5 + Math.random() / 2), call.signal);
      if (mayHaveArrived) call.onRetry?.();
    }
  }

  async #tryOnce<Body>(url: string, call: Call, attempt: AbortController): Promise<Reply<Body>> {
    const { response, text } = await this.#exchange(url, call, attempt);
    if (response.status === 204) return { body: undefined as Body };
    const body = parseJson(response.ok ? text : this.#redact(text));
    // Replies are not checked against their schemas, so that a newer server can add to them.
    if (response.ok && body) {
      return { body: body as Body, etag: response.headers.get('etag') ?? undefined };
    }
    throw (
      Problem.from(body) ??
      new Unreachable(
        `The reply from ${url} (HTTP ${response.status}) is not from a Herdwick server.`,
        GATEWAY_STATUSES.includes(response.status),
      )
    );
  }

  async #exchange(
    url: string,
    call: Call,
    controller: AbortController,
  ): Promise<{ response: Response; text: string }> {
    const { timeoutMs = TIMEOUT_MS, fetch: send = fetch } = this.#options;
    call.signal?.throwIfAborted();
    const request = this.#request(url, call, controller.signal);
    const limitMs = timeoutMs + (call.query?.waitMs ?? 0);
    const abort = (): void => controller.abort(new Error(`it took over ${limitMs / 1000}s`));
    const timer = setTimeout(abort, limitMs);
    call.signal?.addEventListener('abort', abort);
    try {
      // A race, because a `fetch` that calls the functions in this process ignores the signal.
      return await Promise.race([
        new Promise<never>((_, reject) => {
          controller.signal.addEventListener('abort', () => reject(controller.signal.reason));
        }),
        send(request).then(async (response) => ({ response, text: await response.text() })),
      ]);
    } catch (error) {
      call.signal?.throwIfAborted();
      const { message, lost } = unreachable(url, error);
      throw new Unreachable(this.#redact(message), lost);
    } finally {
      clearTimeout(timer);
      call.signal?.removeEventListener('abort', abort);
    }
  }

  #request(
    base: string,
    { method, path, query = {}, headers, body }: Call,
    signal: AbortSignal,
  ): Request {
    const url = new URL(base + path);
    for (const [key, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(key, String(value));
    }
    return new Request(url, {
      method,
      headers: {
        authorization: `Bearer ${this.#options.token}`,
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...headers,
      },
      body: JSON.stringify(body),
      redirect: 'manual',
      signal,
    });
  }

  #redact(text: string): string {
    // As a whole word only: a short token, as used for trying things, occurs inside other words.
    const token = this.#options.token.replace(/\W/g, '\\$&');
    return text.replace(new RegExp(`(?<![\\w-])${token}(?![\\w-])`, 'g'), '[token]');
  }
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

// Neither check quotes its input, as the errors of `Request` would: either may hold a secret.

function checkUrls(list: string): string[] {
  const urls = parseUrls(list);
  if (!urls) {
    const detail =
      "The server's URL must look like http://host:7420, with no user or password. Put commas between several.";
    throw new Problem('bad-request', detail);
  }
  return urls;
}

function checkToken(text = ''): string {
  const token = text.trim();
  if (/^[ -~]+$/.test(token)) return token;
  throw new Problem('bad-request', 'The token must be one line of printable ASCII characters.');
}
