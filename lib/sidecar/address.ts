// The address that a sidecar is told to listen on. The command line checks it with no server loaded.
import { isIPv6 } from 'node:net';

/** Returns the host and port of HOST or HOST:PORT, and throws at anything else. */
export function parseAddress(text: string): { host: string; port?: number } {
  if (isIPv6(text)) return { host: text };
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([\w.-]+))(?::(\d{1,5}))?$/.exec(text) ?? [];
  const host = bracketed ?? plain;
  if (!host || /^\d+$/.test(host) || Number(port) > 65535) {
    throw new Error(`Cannot listen on "${text}": give HOST or HOST:PORT, such as 127.0.0.1:7421.`);
  }
  return { host, port: port === undefined ? undefined : Number(port) };
}
