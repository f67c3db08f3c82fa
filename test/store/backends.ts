// The back ends that the store's tests run on. Each starts once, and opens any number of empty tables.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { openEmbeddedStore } from '../../bin/stores/embedded.ts';
import { WholeDynamoDbBackend } from '../../lib/store/backends/dynamodb-whole.ts';
import { MemoryBackend } from '../../lib/store/backends/memory.ts';
import { PostgresBackend } from '../../lib/store/backends/postgres/backend.ts';
import { hostsOf } from '../../lib/store/backends/postgres/url.ts';
import { clientFor, startDynalite } from '../support/dynamo.ts';
import { startPostgres } from '../support/postgres.ts';

export const inMemory = () => ({ open: () => ({ backend: new MemoryBackend() }), close() {} });

/** A world is made in one step, so each call here first waits for the store to open. */
export const embedded = () => ({
  open() {
    const dir = mkdtempSync(join(tmpdir(), 'herdwick-store-'));
    const opening = openEmbeddedStore(dir);
    onTestFinished(async () => {
      await (await opening).close();
      rmSync(dir, { recursive: true });
    });
    const backend = {
      async *keys() {
        yield* (await opening).keys();
      },
    };
    for (const method of ['get', 'put', 'update', 'delete', 'deleteMany', 'page']) {
      backend[method] = async (...args) => (await opening)[method](...args);
    }
    return { backend };
  },
  close() {},
});

/** On a server that speaks DynamoDB's protocol. */
export const onDynamoDb = (start) => async () => {
  const { endpoint, close } = await start();
  const client = clientFor(endpoint);
  return {
    // The back end has the real clock. It waits while a new table is made, which must not move a test's time.
    open() {
      const table = `test-${randomUUID()}`;
      // This one allows a call a minute, so that a slow server causes no resend either.
      const backend = new WholeDynamoDbBackend(client, table);
      return { backend, client, endpoint, table };
    },
    async close() {
      client.destroy();
      await close();
    },
  };
};

export const onDynalite = onDynamoDb(startDynalite);

/** A back end that is closed when the test ends. */
export function postgresAt(url, options?) {
  const backend = new PostgresBackend(hostsOf(url), options);
  onTestFinished(() => backend.close());
  return backend;
}

export async function onPostgres() {
  const { url, close } = await startPostgres();
  // A call may take a minute, so that a busy machine causes no resend.
  const open = () => ({ backend: postgresAt(url, { table: randomUUID(), timeoutMs: 60_000 }) });
  return { open, close };
}
