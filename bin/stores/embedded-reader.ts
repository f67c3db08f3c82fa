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
import type { Item } from '../../lib/store/item.ts';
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

/** The only methods of the backend that may be called. */
const READS = ['get', 'page', 'keysAfter'] as const;
type Read = (typeof READS)[number];

const accessFile = (folder: string): string => join(folder, 'access.json');

// A reply is JSON, with each item or key in it as it is stored, in base64. V8's serialization would
// not do: the server and `backup` may run on two versions of Node, and the older could not read it.
const pack = (_name: string, value?: Item): unknown =>
  value?.pk ? { stored: encode(value).toString('base64') } : value;
const unpack = (_name: string, value?: { stored?: string }): unknown =>
  value?.stored ? decode(Buffer.from(value.stored, 'base64')) : value;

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
      .then((reply) => response.end(JSON.stringify(reply, pack)));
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

/** Calls one of the `READS`. An argument that was undefined arrives as null. */
async function answer(backend: EmbeddedBackend, request: IncomingMessage): Promise<object> {
  const [read, ...args] = (await json(request)) as [Read, ...unknown[]];
  if (!READS.includes(read)) throw new Error('There is no such read.');
  const given = args.map((arg) => arg ?? undefined);
  return { result: await Reflect.apply(backend[read], backend, given) };
}

/** Returns a read-only backend that asks the server, or undefined if none has the store open. */
export function readerOf(folder: string): WholeBackend | undefined {
  const access = readRecord<Access>(accessFile(folder));
  if (!access || !isAlive(access)) return undefined;
  const refuse = (): never => {
    throw new Error('A store that a server has open is written by that server alone.');
  };
  return {
    get: (key) => ask(access, 'get', key),
    page: (pk, after, limit) => ask(access, 'page', pk, after, limit),
    keys: () => allKeys((after) => ask(access, 'keysAfter', after)),
    put: refuse,
    update: refuse,
    delete: refuse,
    deleteMany: refuse,
  };
}

async function ask<Result>({ port, key }: Access, ...call: [Read, ...unknown[]]): Promise<Result> {
  let reply: { result: Result; fault?: string };
  try {
    const response = await fetch(`http://127.0.0.1:${port}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${key}` },
      body: JSON.stringify(call),
      signal: AbortSignal.timeout(WHOLE_TABLE_TIMEOUT_MS),
    });
    reply = JSON.parse(await response.text(), unpack);
  } catch (error) {
    throw new Outage('the server that has it open did not answer', error);
  }
  if (reply.fault) throw new Outage(reply.fault);
  return reply.result;
}
