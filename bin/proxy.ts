// Calls to the functions through HTTPS_PROXY, which Node's own `fetch` does not heed. A call to an
// http:// URL never goes through a proxy, which would see its token.
import type { EnvHttpProxyAgent } from 'undici';
import { CliError, EXIT } from '../lib/cli/exit.ts';
import { ProxyFault } from '../lib/client/unreachable.ts';
import type { Fetch } from '../lib/protocol/servers.ts';

const FORM =
  'HTTPS_PROXY must look like http://USER:PASSWORD@HOST:PORT. ' +
  'In a password, write @ / ? # % as %40 %2F %3F %23 %25.';

/**
 * Returns a `fetch` that uses the proxy. Returns undefined if no proxy is set, or no server is at
 * an https:// URL.
 */
export function fetchByProxy(urls: string): Fetch | undefined {
  const given = (process.env.https_proxy || process.env.HTTPS_PROXY)?.trim();
  if (!given || !/\bhttps:/i.test(urls)) return undefined;
  const httpsProxy = given.includes('://') ? given : `http://${given}`;
  // The message does not quote it, as it may hold a password.
  if (!isProxyUrl(httpsProxy)) throw new CliError(FORM, EXIT.usage);
  let dispatcher: EnvHttpProxyAgent | undefined;
  return async (request) => {
    // It is loaded only here, so that other commands start quickly.
    const undici = await import('undici');
    dispatcher ??= new undici.EnvHttpProxyAgent({ httpsProxy, httpProxy: '' });
    const { url, method, headers, redirect, signal } = request;
    const body = request.body && (await request.arrayBuffer());
    const init = { method, headers: [...headers], redirect, signal, body, dispatcher };
    const response = await undici.fetch(url, init).catch((error: Error) => {
      throw inWords(error, new URL(httpsProxy));
    });
    return response as unknown as Response;
  };
}

/**
 * Whether undici can use a proxy's URL. It decodes the login at each call, where a bare `%` would
 * look like a fault of the server.
 */
function isProxyUrl(text: string): boolean {
  try {
    const { protocol, username, password } = new URL(text);
    decodeURIComponent(`${username}:${password}`);
    return /^https?:$/.test(protocol);
  } catch {
    return false;
  }
}

/** Rewords undici's errors about the proxy, which a user would take for the server's. */
function inWords(error: Error, proxy: URL): Error {
  let root = error as Error & { port?: number };
  while (root.cause instanceof Error) root = root.cause;
  const status = /^Proxy response \((\d+)\)/.exec(root.message)?.[1];
  const unreached = String(root.port) === proxy.port || root.message.endsWith(` ${proxy.hostname}`);
  if (!status && !unreached) return error;
  const what = status ? `answered with HTTP ${status}` : 'cannot be reached';
  return new ProxyFault(`the proxy at ${proxy.host} ${what}`);
}
