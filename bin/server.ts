// The functions on Node: a store, the routes on a socket, and a timer for the ticks.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { isIPv6, type AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { createApp } from '../functions/app.ts';
import { failureEntry, type Log } from '../functions/http/log.ts';
import type { Located } from '../lib/cli/doctor/ask.ts';
import { CliError, EXIT } from '../lib/cli/exit.ts';
import { tell, tellEntry, tellsJson } from '../lib/cli/output.ts';
import { isRecent } from '../lib/protocol/contact.ts';
import { Problem } from '../lib/protocol/problem.ts';
import { MAX_WAIT_MS } from '../lib/protocol/rm.ts';
import type { Fetch } from '../lib/protocol/servers.ts';
import { withParcelsInMemory } from '../lib/store/backends/parcels-in-memory.ts';
import { Store } from '../lib/store/store.ts';
import { type Backend, Table } from '../lib/store/table.ts';
import { Throttle } from '../lib/store/throttle.ts';
import { listenAtDoor } from '../lib/store/wake-ups/doorbell.ts';
import { runTicks } from '../lib/store/wake-ups/wake-ups.ts';
import type { Closers } from './closers.ts';
import { lock } from './data-folder.ts';
import { announce } from './local-servers.ts';
import { loadPolicies } from './policies.ts';
import { serverSecrets } from './settings.ts';
import { openEmbeddedStore, storeFolder } from './stores/embedded.ts';
import { serveReads } from './stores/embedded-reader.ts';
import type { SharedStore } from './stores/shared.ts';
import { tuneForServing } from './tuning.ts';

/** How often the same problem is logged. An outage fails every call, and one line says enough. */
const REPEAT_PROBLEM_MS = 60_000;

const RETRY_TICK_MS = 1_000;

/** Longer than proxies keep an idle connection, so that it is never the server that hangs up. */
const KEEP_ALIVE_MS = 75_000;

export interface ServerOptions {
  dir: string;
  port: number;
  listen: string;
  /** The store that the environment names. Without one, the embedded store is used. */
  shared?: SharedStore;
  /** The app that `run` was started for, by which local clients choose among servers. */
  app?: string;
  /** The path of a module that exports more slow policies. */
  policies?: string;
  /** Takes an entry for each request. */
  log?: Log;
}

export interface Server {
  url: string;
  token: string;
  store: Store;
  /** How a sidecar in this process calls the routes. Its `fetch` uses no socket. */
  forSidecar: Required<Located>;
}

/** Locks the data folder, opens the store and serves the API, until `closers` are closed. */
export async function startServer(closers: Closers, options: ServerOptions): Promise<Server> {
  const { dir, app, log } = options;
  tuneForServing();
  closers.add(await lock(dir, 'server'));
  const secrets = serverSecrets(dir);
  const store = await openStore(closers, options);
  const routes = createApp({ ...secrets, store: () => store, report, log });
  const fetch = async (request: Request): Promise<Response> => routes.fetch(request);

  const url = await listen(closers, fetch, options);
  keepTicking(closers, store);
  closers.add(announce({ url, dir, app, pid: process.pid, startedAt: Date.now() }));
  const { token, webhookSecret: secret } = secrets;
  return { url, token, store, forSidecar: { url, secret, fetch } };
}

async function openStore(closers: Closers, options: ServerOptions): Promise<Store> {
  const { dir, shared } = options;
  const policies = options.policies ? await loadPolicies(options.policies) : undefined;
  const backend = shared ? await shared.open(closers) : await openEmbedded(closers, dir);

  const background = new Set<Promise<void>>();
  closers.add(() => Promise.all(background));
  const logged = new Throttle();
  const store = new Store({
    table: new Table(backend),
    exclusive: !shared,
    neverFrozen: true,
    policies,
    defer(work) {
      background.add(work);
      void work.then(() => background.delete(work));
    },
    report(error) {
      const repeat =
        error instanceof Problem && !logged.claim(error.message, Date.now(), REPEAT_PROBLEM_MS);
      if (!repeat) report(error);
    },
  });
  return store;
}

async function openEmbedded(closers: Closers, dir: string): Promise<Backend> {
  const backend = await openEmbeddedStore(dir, { log: tell });
  closers.add(() => backend.close());
  closers.add(await serveReads(storeFolder(dir), backend));
  // `doctor` compares servers' stores by identity. No other process can open this store, so a match
  // can only be this server at another address.
  const identity = `an embedded store (${randomBytes(4).toString('hex')})`;
  return { ...withParcelsInMemory(backend), identity: () => identity };
}

function report(error: unknown, requestId?: string): void {
  const entry = failureEntry(error, requestId);
  if (tellsJson()) return tellEntry(entry);
  tell(`${requestId ? `Request ${requestId} failed: ` : ''}${entry.stack ?? entry.message}`);
}

/** Serves `fetch` on a socket, and returns the URL at which this machine reaches it. */
async function listen(
  closers: Closers,
  fetch: Fetch,
  { port, listen: host }: ServerOptions,
): Promise<string> {
  const server = createServer(
    { keepAliveTimeout: KEEP_ALIVE_MS },
    unlessAbandoned(getRequestListener(fetch)),
  );
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const why = code === 'EADDRINUSE' ? 'the port is in use. Give another --port' : message;
    throw new CliError(`Cannot listen on ${host}:${port}: ${why}.`, EXIT.refused);
  }
  closers.add(() => {
    server.close().closeAllConnections();
    return once(server, 'close');
  });
  const { address, port: bound } = server.address() as AddressInfo;
  const reachable = ['0.0.0.0', '::'].includes(address) ? '127.0.0.1' : address;
  return `http://${isIPv6(reachable) ? `[${reachable}]` : reachable}:${bound}`;
}

/**
 * Drops a change whose sender has hung up. A server that was paused finds such requests waiting.
 * Their senders have since repeated them elsewhere, and may have made later changes that these
 * would undo. The check waits two turns of the event loop, as the end of a connection is read in
 * the turn after its request.
 */
function unlessAbandoned(listener: RequestListener): RequestListener {
  return (request, response) => {
    if (request.method === 'GET') return listener(request, response);
    setImmediate(setImmediate, () => {
      if (request.socket.readable) listener(request, response);
    });
  };
}

/** Runs the ticks, as a cron trigger does on other platforms. It sleeps until a timer is due. */
function keepTicking(closers: Closers, store: Store): void {
  const stop = new AbortController();
  const waiting = { waitMs: Infinity, recheckMs: store.recheckMs, signal: stop.signal };
  const mayHaveNews = listenAtDoor(store);
  let [nextDue, tickedAt] = [-Infinity, -Infinity];
  const ticking = store.notifier.watch(['timer'], waiting, async (dueAt) => {
    // A new timer only moves `nextDue`. Reading all timers now would delay the step that set it.
    nextDue = Math.min(nextDue, dueAt);
    const now = store.clock.now();
    const tickedWithin = (ms: number): boolean => isRecent(tickedAt, now, ms);
    // Other servers announce only timers that are due within one long poll, so look that often.
    const due = nextDue <= now || !tickedWithin(MAX_WAIT_MS);
    if (due || (!tickedWithin(store.recheckMs) && (await mayHaveNews().catch(() => true)))) {
      [nextDue, tickedAt] = [await tickOnce(store), now];
    }
    return { found: false, againAt: Math.min(nextDue, tickedAt + MAX_WAIT_MS) };
  });
  closers.add(() => {
    stop.abort();
    return ticking;
  });
}

/** Runs the ticks that are due, and returns when to do so next. */
async function tickOnce(store: Store): Promise<number> {
  try {
    return (await runTicks(store)).nextDue ?? Infinity;
  } catch (error) {
    store.options.report(error);
    return store.clock.now() + RETRY_TICK_MS;
  }
}
