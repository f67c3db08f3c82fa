// Which of this machine's addresses a cluster's nodes are likely to reach.
import { createSocket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';

/** The port with which a route is looked up. Any will do, as nothing is sent. */
const PORT = 9;

/** The address that only this machine reaches. */
export const LOOPBACK = '127.0.0.1';

/** Says whether a host name or address means this machine alone. */
export const isLoopback = (host: string): boolean => /^(127\.|::1$|localhost$)/.test(host);

/**
 * Returns the local address that routes to one of `hosts`. It rejects if none does. Loopback comes
 * last, since a machine that runs one of two RMs may know itself by a loopback address.
 */
export async function addressTowards(hosts: string[]): Promise<string> {
  const tried = await Promise.allSettled(hosts.map(sourceFor));
  const found = tried.flatMap((each) => (each.status === 'fulfilled' ? each.value : []));
  if (found.length === 0) throw (tried[0] as PromiseRejectedResult).reason;
  return found.find((address) => !isLoopback(address)) ?? LOOPBACK;
}

/** IPv4 comes first, as a cluster's nodes often have nothing else. */
async function sourceFor(host: string): Promise<string> {
  const targets = await lookup(host.replace(/^\[(.*)\]$/, '$1'), { all: true });
  let failure: unknown;
  for (const { address, family } of targets.sort((a, b) => a.family - b.family)) {
    // To connect a UDP socket only asks the kernel for a route, so the RM may be down.
    const socket = createSocket(family === 6 ? 'udp6' : 'udp4');
    try {
      socket.connect(PORT, address);
      await once(socket, 'connect');
      return socket.address().address;
    } catch (error) {
      failure = error;
    } finally {
      socket.close();
    }
  }
  throw failure;
}
