// Makes one call with no retries, and keeps the details of a failure that the client would reduce
// to a sentence.
import { Transport } from '../../client/transport.ts';
import { Problem } from '../../protocol/problem.ts';
import type { Fetch } from '../../protocol/servers.ts';

/** The server, or a list of them, and how to call it. */
export interface Located {
  url: string;
  secret: string;
  /** Used in place of Node's own `fetch`, for example to go through a proxy. */
  fetch?: Fetch;
}

export interface Asking extends Omit<Located, 'secret'> {
  /** The token to send. Without one, the call is anonymous. */
  token?: string;
  timeoutMs: number;
}

/** All that one call showed. It has either `body` or `problem`. */
export interface Evidence {
  body?: unknown;
  problem?: Problem;
  /** The HTTP status and the Location header, if a reply began to arrive. */
  status?: number;
  location?: string;
  /** The code of a failure to connect, such as `ECONNREFUSED`. */
  code?: string;
}

/** Gets a path. A failed call is part of the result, and is not thrown. */
export async function ask(asking: Asking, path: string): Promise<Evidence> {
  const { url, token, timeoutMs, fetch: send = fetch } = asking;
  const seen: Evidence = {};
  const watched = async (request: Request): Promise<Response> => {
    if (token === undefined) request.headers.delete('authorization');
    const response = await send(request).catch((error: Error) => {
      seen.code = ((error.cause ?? error) as NodeJS.ErrnoException).code;
      throw error;
    });
    seen.status = response.status;
    seen.location = response.headers.get('location') ?? undefined;
    if (response.headers.get('content-type')?.includes('json')) return response;
    // A body that is not JSON is not read, as it may have no end.
    await response.body?.cancel();
    return new Response(null, { status: response.status });
  };
  try {
    const options = { url, token: token ?? 'no-token-is-sent', timeoutMs, retryMs: 0 };
    const transport = new Transport({ ...options, fetch: watched });
    const { body } = await transport.send({ method: 'GET', path });
    return { ...seen, body };
  } catch (error) {
    if (error instanceof Problem) return { ...seen, problem: error };
    throw error;
  }
}
