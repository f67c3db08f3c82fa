// One HTTP exchange, without `fetch`. Node's `fetch` reserves 10 GB of address space for its parser,
// and YARN's check of virtual memory kills a container for that.
import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';

interface Exchange {
  headers: Record<string, string>;
  /** The body of a POST. Without one, the request is a GET. */
  body?: string;
  signal: AbortSignal;
}

/** Sends one request, and follows no redirect. It rejects if the reply does not arrive whole. */
export async function exchange(
  url: string,
  { headers, body, signal }: Exchange,
): Promise<{ status: number; text: string }> {
  // From Node 22 an `import` of node:http reads its `WebSocket` too, which loads that same parser.
  const { request } = /^https:/i.test(url)
    ? process.getBuiltinModule('node:https')
    : process.getBuiltinModule('node:http');
  const method = body === undefined ? 'GET' : 'POST';
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, { method, headers, signal }, resolve).on('error', reject).end(body);
  });
  return { status: response.statusCode ?? 0, text: await text(response) };
}
