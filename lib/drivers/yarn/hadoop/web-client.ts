// Requests to the web ports of RMs and NMs, with SPNEGO where a server asks for it.
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import type { Clock } from '../../../base/clock.ts';
import { webScheme } from './addresses.ts';
import type { HadoopConfig } from './config.ts';
import { Unreachable } from './errors.ts';
import { adviseOnRefusal } from './login/advice.ts';
import type { Kerberos } from './login/kerberos.ts';
import { explainDistrust, trustedBy } from './trust.ts';

/** How long an idle connection is kept. Hadoop's web server drops one after a minute. */
const IDLE_MS = 30_000;

/**
 * The deadline for connecting. A dead RM delays the move to the next as long as on the RPC ports.
 */
const CONNECT_MS = 10_000;

/**
 * How long a server's fault is reported. A node that is asked no more must not hide others' faults.
 */
const FAULT_KEPT_MS = 60_000;

/** A GET, or with `json` a POST. */
export interface WebRequest {
  headers?: Record<string, string>;
  /**
   * Gives the body of a POST, which must be safe to repeat. `principal` is empty until the server
   * has asked for Kerberos.
   */
  json?: (principal: string) => object;
  signal?: AbortSignal;
}

interface WebLogin {
  principal: string;
  /** The server's signed cookie, which spares a negotiation for each request. */
  cookie?: string;
}

/** Sends requests over kept connections, and remembers its login at each server. */
export class WebClient {
  readonly #client: typeof http | typeof https;
  readonly #agent: http.Agent;
  /** Our login at each origin. */
  readonly #logins = new Map<string, WebLogin>();
  readonly #faults = new Map<string, { message: string; at: number }>();
  #closed = false;

  constructor(
    config: HadoopConfig,
    env: NodeJS.ProcessEnv,
    readonly clock: Clock,
    private readonly kerberos?: Kerberos,
  ) {
    const secure = webScheme(config) === 'https';
    this.#client = secure ? https : http;
    const tls = secure && trustedBy(config, env);
    this.#agent = new this.#client.Agent({ keepAlive: true, timeout: IDLE_MS, ...tls });
  }

  /**
   * Sends a request, and follows no redirect. A fault of the login or of a certificate is an
   * `Unreachable`. The caller must read or destroy the body, or its socket is never freed.
   */
  async send(url: URL, request: WebRequest): Promise<IncomingMessage> {
    try {
      const response = await this.#send(url, request);
      this.#faults.delete(url.origin);
      return response;
    } catch (error) {
      // A fault of the login itself is over once any server has been given a ticket.
      if (error instanceof Unreachable && error.message !== this.kerberos?.trouble)
        this.#faults.set(url.origin, { message: error.message, at: this.clock.elapsed() });
      throw error;
    }
  }

  /**
   * A recent fault of a login or a certificate. It is kept here because those who poll for logs or
   * readiness have nobody to tell.
   */
  get trouble(): string | undefined {
    return [...this.#faults.values()].find(({ at }) => this.clock.elapsed() - at < FAULT_KEPT_MS)
      ?.message;
  }

  /** Whether that server has asked for Kerberos, and let us in. */
  hasNegotiated({ origin }: URL): boolean {
    return this.#logins.has(origin);
  }

  close(): void {
    this.#closed = true;
    this.#agent.destroy();
  }

  async #send(url: URL, request: WebRequest): Promise<IncomingMessage> {
    const { principal = '', cookie } = this.#logins.get(url.origin) ?? {};
    const first = await this.#exchange(url, request, principal, cookie ? { cookie } : {});
    const asks = /\bNegotiate\b/i.test(first.headers['www-authenticate'] ?? '');
    if (first.statusCode !== 401 || !asks) return first;
    await first.forEach(() => {});
    return this.#negotiate(url, request);
  }

  async #negotiate(url: URL, request: WebRequest): Promise<IncomingMessage> {
    const server = `The web port at ${url.origin}`;
    this.#logins.delete(url.origin);
    if (!this.kerberos) {
      throw new Unreachable(
        `${server} asks for Kerberos, and the sidecar has no such login. Set KRB5CCNAME or ` +
          'KRB5_CLIENT_KTNAME, and check that hadoop.security.authentication is kerberos.',
        false,
      );
    }
    const proof = this.kerberos.prove({ name: 'HTTP', host: url.hostname });
    const { token, principal } = await unlessAborted(proof, request.signal);
    const authorization = `Negotiate ${token}`;
    const response = await this.#exchange(url, request, principal, { authorization });
    const cookie = response.headers['set-cookie']
      ?.map((line) => /^hadoop\.auth=(?!"")[^;]+/.exec(line)?.[0])
      .findLast(Boolean);
    // A 403 with a cookie is about the page, not about who we are.
    if (!cookie && (response.statusCode === 401 || response.statusCode === 403)) {
      const words = `${response.statusMessage} ${await text(response)}`;
      throw new Unreachable(adviseOnRefusal(words, server, `HTTP/${url.hostname}`), false);
    }
    this.#logins.set(url.origin, { principal, cookie });
    return response;
  }

  #exchange(
    url: URL,
    request: WebRequest,
    principal: string,
    credentials: Record<string, string>,
  ): Promise<IncomingMessage> {
    const { json, signal } = request;
    const headers = {
      accept: 'application/json',
      ...(json && { 'content-type': 'application/json' }),
      ...request.headers,
      ...credentials,
    };
    const options = { method: json ? 'POST' : 'GET', headers, agent: this.#agent, signal };
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new Unreachable('The Hadoop client is closed.', false);
      let answered = false;
      const sent = this.#client.request(url, options, (response) => {
        answered = true;
        resolve(response);
      });
      sent.on('socket', (socket) => {
        if (!socket.connecting) return;
        const cancel = this.clock.after(CONNECT_MS, () =>
          sent.destroy(new Error('no answer in time')),
        );
        for (const event of ['connect', 'close']) socket.once(event, cancel);
      });
      sent.on('error', (error) => {
        // The server may have closed a kept connection just as it was used again.
        const stale = sent.reusedSocket && !answered && !signal?.aborted;
        if (stale) resolve(this.#exchange(url, request, principal, credentials));
        else reject(explainDistrust(error, url) ?? error);
      });
      sent.end(json && JSON.stringify(json(principal)));
    });
  }
}

/** Settles as `work` does, or rejects as soon as the signal aborts. The work goes on. */
export function unlessAborted<T>(work: Promise<T>, signal?: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal?.removeEventListener('abort', abort));
  });
}
