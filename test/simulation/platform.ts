// The few platform APIs that would take real time, or use threads. They are replaced for the whole
// of this Node.js process, while a seed runs.
import { createHash, createHmac } from 'node:crypto';
import type { Timeline } from './timeline.ts';

const utf8 = new TextEncoder();

/** Real streams would cost more than all that is being tested. */
class WholeRequest {
  constructor(url: string, { method = 'GET', headers, body, signal }: RequestInit) {
    const chunks = body ? [utf8.encode(body as string)] : [];
    Object.assign(this, { url, method, signal, text: body, headers: new Headers(headers) });
    Object.assign(this, { body: { values: () => chunks.splice(0) } });
    // A body that declares its length is read another way, so half of them do.
    if (chunks[0]?.length % 2) this.headers.set('content-length', `${chunks[0].length}`);
    this.arrayBuffer = async () => {
      this.bodyUsed = true;
      return chunks.pop().buffer;
    };
  }
}

class WholeResponse {
  readonly status: number;
  readonly headers: Headers;

  constructor(
    readonly body: string | null,
    { status = 200, headers }: ResponseInit = {},
  ) {
    this.status = status;
    this.headers = new Headers(headers);
  }

  get ok() {
    return this.status < 300;
  }

  json = async () => JSON.parse(this.body);
}

const bufferOf = (bytes: Buffer) => new Uint8Array(bytes).buffer;

const REAL = { Request, Response, setTimeout, clearTimeout };

export function restorePlatform() {
  Object.assign(globalThis, REAL);
  for (const name of Object.keys(crypto.subtle)) delete crypto.subtle[name];
}

export function replacePlatform(time: Timeline) {
  Object.assign(globalThis, {
    Request: WholeRequest,
    Response: WholeResponse,
    setTimeout: (call, ms) => time.after(ms, call, time.current),
    clearTimeout: (cancel) => cancel?.(),
  });
  Object.assign(crypto.subtle, {
    importKey: async (_format, key) => key,
    sign: async (_hmac, key, data) => bufferOf(createHmac('sha256', key).update(data).digest()),
    digest: async (_name, data) => bufferOf(createHash('sha256').update(data).digest()),
  });
}
