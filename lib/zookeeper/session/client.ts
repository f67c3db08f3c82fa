// One node-zookeeper-client for one TCP connection. Only this file knows the client's private
// fields, which are why its version is pinned. test/zookeeper/session/faults.full.test.ts numbers
// the faults.
import type { Socket } from 'node:net';
import zookeeper, { type Client, type Transaction } from 'node-zookeeper-client';
import type { Server } from './address.ts';

/** What lets another connection take a session over. */
export interface SessionKey {
  sessionId: Buffer;
  sessionPassword: Buffer;
}

export type Change = 'created' | 'deleted' | 'data' | 'children';
const CHANGES: Record<number, Change> = { 1: 'created', 2: 'deleted', 3: 'data', 4: 'children' };

export interface ClientOptions {
  server: Server;
  timeoutMs: number;
  auth: readonly string[];
  key?: SessionKey;
  /** Asked before each packet is read. */
  mayRead(): boolean;
  onChange(path: string, change: Change): void;
  /** The oldest call was answered with an error number that the client does not know. */
  onUnknownError(code: number): void;
  onGarbage(): void;
}

interface Manager {
  socket: Socket;
  connectTimeoutHandler: NodeJS.Timeout;
  watcherManager: object;
  connect(): void;
  findNextServer(use: (server: Server) => void): void;
  onSocketData(data: Buffer): void;
}

const nothing = (): void => {};

/** Starts to connect. The client never reconnects, so destroying the socket is the end of it. */
export function openClient(options: ClientOptions): { client: Client; socket: Socket } {
  const settings = { sessionTimeout: options.timeoutMs, retries: 0, ...options.key };
  const client = zookeeper.createClient('unused', settings);
  const manager = (client as unknown as { connectionManager: Manager }).connectionManager;
  for (const auth of options.auth) client.addAuthInfo('digest', Buffer.from(auth));

  // At once, so that there is always a socket to destroy (fault 10).
  manager.findNextServer = (use) => use(options.server);
  // The client's own table of watchers cannot forget one, and throws on an unknown kind of event.
  manager.watcherManager = {
    isEmpty: () => true,
    registerDataWatcher: nothing,
    registerChildWatcher: nothing,
    registerExistenceWatcher: nothing,
    emit({ type, path }: { type: number; path: string }) {
      if (CHANGES[type]) options.onChange(path, CHANGES[type]);
    },
  };
  guardReads(manager, options);

  client.connect();
  manager.connect = nothing;
  clearTimeout(manager.connectTimeoutHandler);
  return { client, socket: manager.socket };
}

/**
 * Wraps the client's reading of its socket. Left alone, it recurses once for each packet of a
 * chunk, and throws where nobody can catch.
 */
function guardReads(manager: Manager, { mayRead, onUnknownError, onGarbage }: ClientOptions): void {
  const read = manager.onSocketData.bind(manager);
  const chunks: Buffer[] = [];
  manager.onSocketData = (data) => {
    if (chunks.push(data) > 1) return;
    for (; chunks[0] && mayRead(); chunks.shift()) {
      try {
        read(chunks[0]);
      } catch (error) {
        const code = /^Unknown code: (-?\d+)/.exec((error as Error).message)?.[1];
        if (code) onUnknownError(Number(code));
        else onGarbage();
        // The rest of the chunk waits in the client.
        chunks.push(Buffer.alloc(0));
      }
    }
    chunks.length = 0;
  };
}

/** Sets the version of the last operation, as the client turns 0 into "any version" (fault 4). */
export function setLastVersion(transaction: Transaction, version: number): void {
  (transaction as unknown as { ops: { version: number }[] }).ops.at(-1)!.version = version;
}
