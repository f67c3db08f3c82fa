// The sockets that workers call. Running containers have a URL in their environment, so an address
// that we chose is remembered and answered again, also once new containers are told another.
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { createServer, type RequestListener, type Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { z } from 'zod';
import { describe } from '../../base/error-text.ts';
import { parseAddress } from '../address.ts';
import { addressTowards, isLoopback, LOOPBACK } from './route.ts';

const FORMAT = 1;
const Port = z.int().min(1).max(65535);
const Address = z.object({ host: z.string(), port: Port });
type Address = z.infer<typeof Address>;

/** `told` has the addresses that the sidecar chose, the latest first. With none, it was loopback. */
const Remembered = z
  .object({ format: z.literal(FORMAT), port: Port, told: z.array(Address).optional() })
  .transform(({ port, told = [{ host: LOOPBACK, port }] }) => ({ port, told }));
type Remembered = z.infer<typeof Remembered>;

/** A machine that gets a new address at each start must not gather them for ever. */
const MAX_TOLD = 8;

const ROUTE_RETRY_MS = 2000;

const WILDCARDS = ['0.0.0.0', '::'];

/** The open sockets, and the URL by which workers reach them. */
export interface Listener {
  /** The URL for new containers. A route to the RM that is found late changes it, unless `shared`. */
  readonly url: string;
  close(): Promise<void>;
}

/** Where the sidecar listens for workers. */
export interface ListenerOptions {
  dir: string;
  /** `host:port` or `host`. With no port, it takes a free one that is remembered in `dir`. */
  listen?: string;
  /** Without `listen`, it listens on the address that routes to these, or with none on loopback. */
  rmHosts?: string[];
  /** Other sidecars may be using `dir`, so it remembers a port for each. */
  shared: boolean;
  /** Takes rare messages to the operator. */
  log(message: string): void;
}

/** Serves `handle` on the address that was given, or else on the one that routes to the RM. */
export async function openListener(
  handle: (request: Request) => Response | Promise<Response>,
  options: ListenerOptions,
): Promise<Listener> {
  const given = options.listen === undefined ? undefined : parseAddress(options.listen);
  const sockets = new Sockets(
    getRequestListener(handle, { overrideGlobalObjects: false }),
    options,
  );
  try {
    await (given ? sockets.open(given) : sockets.openTowardsRm());
    return sockets;
  } catch (cause) {
    await sockets.close();
    throw new Error(`The sidecar cannot listen for workers: ${describe(cause)}`, { cause });
  }
}

class Sockets implements Listener {
  url = '';
  #servers: Server[] = [];
  #retry?: NodeJS.Timeout;
  #retrying?: Promise<void>;
  #closed = false;

  constructor(
    private readonly answer: RequestListener,
    private readonly options: ListenerOptions,
  ) {}

  async openTowardsRm(): Promise<void> {
    const { rmHosts = [], shared, log } = this.options;
    let host = LOOPBACK;
    try {
      if (rmHosts.length > 0) host = await addressTowards(rmHosts);
    } catch (error) {
      const trouble = `No address of this machine is known to reach ${rmHosts.join(' or ')} (${describe(error)}).`;
      // Its URL goes into ZooKeeper once, and workers there would follow it to their own loopback.
      if (shared) throw new Error(`${trouble} Mend that, or name the address to listen on.`);
      log(`${trouble} Until one is, workers are told to call loopback.`);
      await this.open({ host }, true);
      return this.#lookAgain(rmHosts);
    }
    await this.open({ host }, true);
  }

  /** `chosen`: by the sidecar. An address that the operator gave is gone with its flag. */
  async open({ host, port }: { host: string; port?: number }, chosen = false): Promise<void> {
    const { file, remembered } = port ? await this.#slot(1) : await this.#freeSlot(host);
    const kept = !port && remembered && (await this.#bind(host, remembered.port).catch(inUse));
    const own = kept || (await this.#bind(host, port ?? 0));
    const name = WILDCARDS.includes(own.host) ? hostname() : host;
    this.url = urlOf({ host: name, port: own.port });

    // An operator who asks for loopback wants nothing open to the network.
    const wanted = (remembered?.told ?? []).filter(
      (earlier) => chosen || !isLoopback(own.host) || isLoopback(earlier.host),
    );
    const told = chosen ? [own] : [];
    for (const earlier of wanted) {
      if (chosen && earlier.host === own.host && earlier.port === own.port) continue;
      if (await this.#answerAgain(earlier)) told.push(earlier);
    }
    if (!port) await remember(file, { port: own.port, told: told.slice(0, MAX_TOLD) });
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#retry);
    await this.#retrying;
    await Promise.all(this.#servers.splice(0).map(shut));
  }

  /** The network, or DNS, may come up after the sidecar. */
  #lookAgain(rmHosts: string[]): void {
    if (this.#closed) return;
    this.#retry = setTimeout(async () => {
      const host = await addressTowards(rmHosts).catch(() => undefined);
      if (!host || this.#closed) return this.#lookAgain(rmHosts);
      this.#retrying = this.open({ host }, true).then(
        () => this.options.log(`New containers are told to call ${this.url}.`),
        () => this.#lookAgain(rmHosts),
      );
    }, ROUTE_RETRY_MS);
  }

  /** Says whether the address is worth remembering, as one that the machine lacks may come back. */
  async #answerAgain({ host, port }: Address): Promise<boolean> {
    const lost = `so containers that run already cannot reach the sidecar at ${urlOf({ host, port })}.`;
    try {
      if (await this.#bind(host, port).catch(inUse)) return true;
      this.options.log(`Port ${port} is taken, ${lost}`);
      return false;
    } catch {
      this.options.log(`This machine no longer has the address ${host}, ${lost}`);
      return true;
    }
  }

  /** The first record whose addresses no other sidecar of this folder answers at. */
  async #freeSlot(host: string): Promise<Slot> {
    for (let number = 1; ; number++) {
      const slot = await this.#slot(number);
      if (!slot.remembered || !this.options.shared) return slot;
      const { port, told } = slot.remembered;
      const [earlier] = told.filter((each) => each.host !== host && each.port === port);
      // Another sidecar may be at the record's earlier address, and not yet have moved.
      if (earlier && (await isTaken(earlier))) continue;
      if (await this.#bind(host, port).catch(inUse)) return slot;
    }
  }

  async #slot(number: number): Promise<Slot> {
    const file = join(this.options.dir, number === 1 ? 'sidecar.json' : `sidecar-${number}.json`);
    return { file, remembered: await recall(file) };
  }

  /** Does nothing if a socket of ours answers there already. */
  async #bind(name: string, port: number): Promise<Address> {
    const { address: host } = await lookup(name);
    const covers = (each: Address): boolean =>
      each.port === port && (each.host === host || WILDCARDS.includes(each.host));
    const bound = this.#servers.map(addressOf).find(covers);
    if (bound) return bound;
    const server = createServer(this.answer);
    // With no address Node takes `::` too, but makes do with IPv4 on a kernel that has no IPv6.
    await once(server.listen(port, host === '::' ? undefined : host), 'listening');
    this.#servers.push(server);
    return addressOf(server);
  }
}

interface Slot {
  file: string;
  remembered?: Remembered;
}

const urlOf = ({ host, port }: Address): string =>
  `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;

function addressOf(server: Server): Address {
  const { address: host, port } = server.address() as AddressInfo;
  return { host, port };
}

/** For `catch`: turns a port that is taken into `undefined`. */
function inUse(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'EADDRINUSE') throw error;
}

async function isTaken({ host, port }: Address): Promise<boolean> {
  const server = createServer();
  try {
    await once(server.listen(port, host), 'listening');
    await shut(server);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
  }
}

async function shut(server: Server): Promise<void> {
  const closed = new Promise((resolve) => server.close(resolve));
  server.closeAllConnections();
  await closed;
}

async function remember(file: string, record: Remembered): Promise<void> {
  const draft = `${file}.${record.port}`;
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  await writeFile(draft, JSON.stringify({ format: FORMAT, ...record }), { mode: 0o600 });
  await rename(draft, file);
}

async function recall(file: string): Promise<Remembered | undefined> {
  try {
    return Remembered.parse(JSON.parse(await readFile(file, 'utf8')));
  } catch {
    return undefined;
  }
}
