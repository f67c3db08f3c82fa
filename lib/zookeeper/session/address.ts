// Parses ZooKeeper's connect string, `host:port,host:port/chroot`.
import { isIPv6 } from 'node:net';
import { isPath } from './path.ts';

const DEFAULT_PORT = 2181;
const SERVER = /^(?:\[(?<v6>[^\]]+)\]|(?<name>\w[\w.-]*))(?::(?<port>\d{1,5}))?$/;

export interface Server {
  host: string;
  port: number;
}

export interface Address {
  servers: Server[];
  /** The path below which all others are. It is empty if there is none. */
  chroot: string;
}

/** Parses a connect string, or throws an error that says how to write one. */
export function parseConnect(connect: string): Address {
  const fail = (reason: string): never => {
    // What stands before an @ may be a password.
    const shown = JSON.stringify(connect.replace(/^.*@/s, '…@'));
    throw new Error(`The ZooKeeper address ${shown} ${reason}. Write HOST:PORT,HOST:PORT/CHROOT.`);
  };
  if (connect.includes('://')) fail('is a URL');
  const [, hosts = '', path = ''] = /^([^/]*)(.*)$/s.exec(connect.trim()) ?? [];
  const servers = hosts.split(',').map((each, index) => {
    const { v6, name, port = DEFAULT_PORT } = SERVER.exec(each.trim())?.groups ?? {};
    const host = v6 && isIPv6(v6) ? v6 : name;
    if (host && Number(port) >= 1 && Number(port) <= 65_535) return { host, port: Number(port) };
    return fail(`has no valid host and port in place ${index + 1}`);
  });
  const chroot = path.replace(/\/$/, '');
  if (chroot && (chroot === '/' || !isPath(chroot))) fail('has a chroot that is not a path');
  if (/^[^,]*,.*:\d/.test(chroot)) fail('has a chroot before its last server');
  return { servers, chroot };
}
