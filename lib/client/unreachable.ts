// Errors for calls that got no reply, and whether such a call may still have had its effect.
import { Problem } from '../protocol/problem.ts';

/** No reply came from Herdwick itself. */
export class Unreachable extends Problem {
  constructor(
    detail: string,
    /** True when the server may be there, and may have acted on the request. */
    readonly lost: boolean,
  ) {
    super('unavailable', detail);
  }
}

/** A proxy did not open a tunnel, so nothing was sent to the server. */
export class ProxyFault extends Error {
  readonly code = 'PROXY';
}

/** Failures that come before a request is sent, and that a quick retry will not cure. */
const NOT_THERE: Record<string, string> = {
  ECONNREFUSED: 'nothing is listening there',
  ENOTFOUND: 'the host name is unknown',
  EAI_AGAIN: 'the host name could not be looked up',
  EHOSTUNREACH: 'there is no route to the host',
  ENETUNREACH: 'there is no route to the host',
  UND_ERR_CONNECT_TIMEOUT: 'connecting timed out',
  'bad port': 'fetch does not allow that port',
};

/** Puts a rejection of `fetch` into words. */
export function unreachable(url: string, error: unknown): Unreachable {
  const root = error instanceof Error && error.cause instanceof Error ? error.cause : error;
  const message = root instanceof Error ? root.message : String(root);
  const code = String((root as { code?: unknown } | undefined)?.code ?? message);
  const reason =
    (root instanceof ProxyFault ? message : NOT_THERE[code]) ??
    (/CERT|SSL|TLS/.test(code) ? `TLS failed (${code})` : '');
  return reason
    ? new Unreachable(`Cannot reach the server at ${url}: ${reason}.`, false)
    : new Unreachable(`The server at ${url} did not reply: ${message}.`, true);
}
