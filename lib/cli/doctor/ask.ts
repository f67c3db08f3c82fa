// One call with no retries, which keeps the evidence that the client puts into a sentence.
import { Transport } from '../../client/transport.ts';
import { Problem } from '../../protocol/problem.ts';
import type { Fetch } from '../../protocol/servers.ts';

/** The server, or a list of them, and how to call it. */
export interface Located {
  url: string;
  secret: string;
  /** In place of Node's own, as for a proxy. */
  fetch?: Fetch;
}

export interface Asking extends Omit<Located, 'secret'> {
  /** With none, the call is anonymous. */
  token?: string;
  timeoutMs: number;
}

export interface Evidence {
  body?: unknown;
  problem?: Problem;
  /** These two are of the reply, if one began to arrive. */
  status?: number;
  location?: string;
  /** Of the failure to connect, such as `ECONNREFUSED`. */
  code?: string;
}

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
    // Whatever this is, it may have no end.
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
