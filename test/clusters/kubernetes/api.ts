// The cluster's own client. It shares nothing with the driver's, so that it can check that one.
import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof ApiError && statuses.includes(error.status);

interface Extras {
  contentType?: string;
  signal?: AbortSignal;
}

export class Api {
  readonly #agent: Agent;

  constructor(
    readonly url: string,
    ca: Buffer,
    private readonly token: string,
  ) {
    this.#agent = new Agent({ ca, keepAlive: true });
  }

  /** Parsed JSON, or the text of any other reply, such as a log. PATCH is a merge patch. */
  async call<T>(method: string, path: string, body?: unknown, extras: Extras = {}): Promise<T> {
    const reply = await this.#open(method, path, body, extras);
    const content = await text(reply);
    return reply.headers['content-type']?.includes('json') ? JSON.parse(content) : (content as T);
  }

  async *watch<T>(path: string, signal?: AbortSignal): AsyncGenerator<{ type: string; object: T }> {
    const reply = await this.#open('GET', path, undefined, { signal });
    try {
      for await (const line of createInterface({ input: reply })) yield JSON.parse(line);
    } finally {
      reply.destroy();
    }
  }

  /** Closes its connections. A later call opens a new one. */
  hangUp(): void {
    this.#agent.destroy();
  }

  async #open(
    method: string,
    path: string,
    body: unknown,
    { contentType, signal }: Extras,
  ): Promise<IncomingMessage> {
    const content = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      authorization: `Bearer ${this.token}`,
      'content-type':
        contentType ?? (method === 'PATCH' ? 'application/merge-patch+json' : 'application/json'),
      // Without it, Node sends the body of a DELETE unframed.
      'content-length': Buffer.byteLength(content),
    };
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      request(this.url + path, { method, headers, signal, agent: this.#agent }, resolve)
        .on('error', reject)
        .end(content);
    });
    const status = reply.statusCode!;
    if (status < 300) return reply;
    throw new ApiError(`${method} ${path} gave ${status}: ${await text(reply)}`, status);
  }
}
