// Calls to the API server. The official client would take more memory than the rest of the sidecar.
import { setMaxListeners } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { pause } from '../../../base/clock.ts';
import type { DriverClock } from '../../kit/clock.ts';
import { Credentials, type Login } from './credentials.ts';
import { type Access, type Env, pemOf } from './kubeconfig.ts';

/** Well within a service account's share of the API server's default concurrency. */
export const MAX_CALLS = 32;
/** The server gives a write up after 34 s. */
const SILENCE_MS = 40_000;
const MAX_RETRY_AFTER_MS = 30_000;
const MAX_MESSAGE_CHARS = 1000;

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    /** Kubernetes's name for the refusal, such as `AlreadyExists`. */
    readonly reason?: string,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** A quota that others are changing refuses with 409 too, but as a `Conflict`, and nothing is made. */
export function isNameTaken(error: unknown): boolean {
  return error instanceof ApiError && error.reason === 'AlreadyExists';
}

export function withQuery(path: string, query: Record<string, unknown>): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const pairs = given.map(([name, value]): [string, string] => [name, String(value)]);
  return `${path}?${new URLSearchParams(pairs)}`;
}

/** Each with its newline, if it has one. `readline` would also split at a carriage return. */
export async function* linesOf(response: IncomingMessage): AsyncGenerator<string> {
  let rest = '';
  for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
    let from = 0;
    for (let end; (end = chunk.indexOf('\n', from) + 1) > 0; [from, rest] = [end, '']) {
      yield rest + chunk.slice(from, end);
    }
    rest += chunk.slice(from);
  }
  if (rest) yield rest;
}

/** `node:stream/consumers` sets up a decoder and an iterator each time, which costs more than the parsing. */
function textOf(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    response.on('data', (chunk: Buffer) => chunks.push(chunk)).on('error', reject);
    response.on('end', () => resolve(Buffer.concat(chunks).toString()));
  });
}

interface Call {
  method?: string;
  body?: string;
  agent: http.Agent;
  signal: AbortSignal;
  silenceMs: number;
}

export class Client {
  readonly #closing = new AbortController();
  readonly closed = this.#closing.signal;
  readonly #credentials: Credentials;
  readonly #transport: typeof http | typeof https;
  readonly #calls: http.Agent;
  /** Apart, as they last and must not keep calls waiting. */
  readonly #streams: http.Agent;
  #throttledUntil = 0;

  constructor(
    private readonly access: Access,
    env: Env,
    /** Whatever calls through this client keeps time by the same clock. */
    readonly clock: DriverClock,
  ) {
    const { server, cluster } = access;
    setMaxListeners(0, this.closed);
    this.#credentials = new Credentials(access, env, this.closed, clock);
    this.#transport = server.protocol === 'https:' ? https : http;
    const options = {
      keepAlive: true,
      ca: pemOf(cluster, 'certificate-authority'),
      rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
      ...(cluster['tls-server-name'] && { servername: cluster['tls-server-name'] }),
    };
    this.#calls = new this.#transport.Agent({ ...options, maxSockets: MAX_CALLS });
    this.#streams = new this.#transport.Agent({ ...options, maxFreeSockets: 4 });
  }

  get origin(): string {
    return this.access.server.origin;
  }

  /** Throws an `ApiError` for a refusal. PATCH is a merge patch. */
  async call<T>(method: string, path: string, body?: object, signal = this.closed): Promise<T> {
    const text = JSON.stringify(body);
    const call = { method, body: text, signal, agent: this.#calls, silenceMs: SILENCE_MS };
    const response = await this.#send(path, call);
    return JSON.parse(await textOf(response)) as T;
  }

  /** The stream fails after this much silence. */
  open(path: string, signal: AbortSignal, silenceMs = SILENCE_MS): Promise<IncomingMessage> {
    return this.#send(path, { agent: this.#streams, signal, silenceMs });
  }

  close(): void {
    this.#closing.abort();
    this.#calls.destroy();
    this.#streams.destroy();
  }

  async #send(path: string, call: Call, again = true): Promise<IncomingMessage> {
    const throttledMs = this.#throttledUntil - this.clock.elapsed();
    if (throttledMs > 0)
      await pause(this.clock, throttledMs * (1 + this.clock.random()), call.signal);
    const login = await this.#credentials.get();
    const response = await this.#request(path, call, login);
    const { statusCode: status = 0, headers } = response;
    if (status < 300) return response;

    const refusal = refusalOf(await textOf(response), status);
    if (status === 429) {
      const asked = (Number(headers['retry-after']) || 1) * 1000;
      this.#throttledUntil = this.clock.elapsed() + Math.min(asked, MAX_RETRY_AFTER_MS);
    }
    if (status !== 401) throw refusal;
    this.#credentials.refused(login);
    if (again) return this.#send(path, call, false);
    throw new ApiError(status, "the sidecar's credentials were refused. Have they expired?");
  }

  #request(path: string, call: Call, login: Login): Promise<IncomingMessage> {
    const { method = 'GET', body, agent, signal, silenceMs: timeout } = call;
    const { server } = this.access;
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = {
      ...login.headers,
      'user-agent': 'herdwick',
      ...(login.token && { authorization: `Bearer ${login.token}` }),
      // Without a length, Node sends the body of a DELETE unframed.
      ...(body && { 'content-type': type, 'content-length': Buffer.byteLength(body) }),
    };
    const url = server.origin + server.pathname.replace(/\/$/, '') + path;
    const options = { method, headers, agent, signal, timeout, cert: login.cert, key: login.key };
    signal.throwIfAborted();
    return new Promise((resolve, reject) => {
      const request = this.#transport.request(url, options, resolve).on('error', reject);
      request.on('timeout', () => request.destroy(new Error('it gave no answer in time')));
      request.end(body);
    });
  }
}

function refusalOf(body: string, status: number): ApiError {
  try {
    const { message, reason } = JSON.parse(body) as { message: string; reason?: string };
    return new ApiError(status, message.slice(0, MAX_MESSAGE_CHARS), reason);
  } catch {
    // A proxy's page, say.
    return new ApiError(status, `it answered with status ${status}`);
  }
}
