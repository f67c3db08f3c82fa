// How `backup` reads a store that a server has open, since LevelDB serves one process only. The
// server answers reads on loopback to whoever has a key, which is as private as the store's files.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { sameSecret } from '../../lib/protocol/signing.ts';
import { allKeys, type EmbeddedBackend } from '../../lib/store/backends/embedded/backend.ts';
import { decode, encode } from '../../lib/store/backends/embedded/encoding.ts';
import type { WholeBackend } from '../../lib/store/backup/whole-table.ts';
import type { Item, Key } from '../../lib/store/item.ts';
import { WHOLE_TABLE_TIMEOUT_MS } from '../../lib/store/limits.ts';
import { Outage } from '../../lib/store/table.ts';
import { readRecord, writeRecord } from '../data-folder.ts';
import { isAlive } from '../local-servers.ts';

/** What the server leaves in the store's folder for `backup` to find. */
interface Access {
  port: number;
  key: string;
  pid: number;
}

type Query =
  | { read: 'get'; key: Key }
  | { read: 'page'; pk: string; after: string; limit?: number }
  | { read: 'keys'; after?: Key };

interface Reply {
  /** The items in their stored encoding, as base64. */
  items?: string[];
  next?: string;
  keys?: Key[];
  fault?: string;
}

const accessFile = (folder: string): string => join(folder, 'access.json');

/**
 * Answers reads of the store on loopback, and returns a function that stops that. No call writes,
 * because whoever can write to the store can start programs.
 */
export async function serveReads(
  folder: string,
  backend: EmbeddedBackend,
): Promise<() => Promise<void>> {
  const key = randomBytes(24).toString('hex');
  const server = createServer((request, response) => {
    if (!sameSecret(request.headers.authorization ?? '', `Bearer ${key}`))
      return void response.writeHead(403, { connection: 'close' }).end();
    void answer(backend, request)
      .catch((error: unknown) => ({ fault: error instanceof Outage ? error.what : 'a bad call' }))
      .then((reply) => response.end(JSON.stringify(reply)));
  });
  // Closing an idle connection just as the reader uses it again would fail a backup.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = async (): Promise<void> => {
    rmSync(accessFile(folder), { force: true });
    server.close().closeAllConnections();
    await once(server, 'close');
  };
  try {
    const { port } = server.address() as AddressInfo;
    writeRecord(accessFile(folder), { port, key, pid: process.pid } satisfies Access);
  } catch (error) {
    await stop();
    throw error;
  }
  return stop;
}

async function answer(backend: EmbeddedBackend, request: IncomingMessage): Promise<Reply> {
  const query = (await json(request)) as Query;
  const encoded = (item: Item): string => encode(item).toString('base64');
  switch (query.read) {
    case 'get': {
      const item = await backend.get(query.key);
      return { items: item ? [encoded(item)] : [] };
    }
    case 'page': {
      const { items, next } = await backend.page(query.pk, query.after, query.limit);
      return { items: items.map(encoded), next };
    }
    case 'keys':
      return { keys: await backend.keysAfter(query.after) };
    default:
      throw new Error('There is no such read.');
  }
}

/** Returns a read-only backend that asks the server, or undefined if none has the store open. */
export function readerOf(folder: string): WholeBackend | undefined {
  const access = readRecord<Access>(accessFile(folder));
  if (!access || !isAlive(access)) return undefined;
  const itemsOf = ({ items = [] }: Reply): Item[] =>
    items.map((item) => decode(Buffer.from(item, 'base64')));
  const refuse = (): never => {
    throw new Error('A store that a server has open is written by that server alone.');
  };
  return {
    get: async (key) => itemsOf(await ask(access, { read: 'get', key }))[0],
    async page(pk, after, limit) {
      const reply = await ask(access, { read: 'page', pk, after, limit });
      return { items: itemsOf(reply), next: reply.next };
    },
    keys: () => allKeys(async (after) => (await ask(access, { read: 'keys', after })).keys ?? []),
    put: refuse,
    update: refuse,
    delete: refuse,
    deleteMany: refuse,
  };
}

async function ask({ port, key }: Access, query: Query): Promise<Reply> {
  let reply: Reply;
  try {
    const response = await fetch(`http://127.0.0.1:${port}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${key}` },
      body: JSON.stringify(query),
      signal: AbortSignal.timeout(WHOLE_TABLE_TIMEOUT_MS),
    });
    reply = (await response.json()) as Reply;
  } catch (error) {
    throw new Outage('the server that has it open did not answer', error);
  }
  if (reply.fault) throw new Outage(reply.fault);
  return reply;
}
