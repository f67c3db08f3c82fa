// A standby passes workers' calls on, so that one name may cover every sidecar.
import { proxy } from 'hono/proxy';
import { MAX_WAIT_MS } from '../../protocol/rm.ts';
import { tryAgain } from '../workers/run-workers.ts';

/** Two standbys may each take the other for the active one, for a moment. */
const FORWARDED = 'herdwick-forwarded';

const DEADLINE_MS = MAX_WAIT_MS + 5000;

/**
 * Returns the reply of the active sidecar at `url` to a worker's call. `changed` aborts when that
 * sidecar is no longer the active one, as it may be paused and never answer.
 */
export async function forward(
  request: Request,
  url: string,
  changed: AbortSignal,
): Promise<Response> {
  if (request.headers.has(FORWARDED)) throw tryAgain('No sidecar is active just now.');
  const call = new AbortController();
  const abort = (): void => call.abort();
  const timer = setTimeout(abort, DEADLINE_MS);
  for (const signal of [changed, request.signal]) signal.addEventListener('abort', abort);
  try {
    const { pathname, search } = new URL(request.url);
    return await proxy(url + pathname + search, {
      method: request.method,
      headers: { authorization: request.headers.get('authorization') ?? '', [FORWARDED]: '1' },
      body: request.body && (await request.arrayBuffer()),
      signal: call.signal,
    });
  } catch {
    throw tryAgain('The active sidecar does not answer.');
  } finally {
    clearTimeout(timer);
    changed.removeEventListener('abort', abort);
  }
}
