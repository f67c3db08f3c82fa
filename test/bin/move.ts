import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { awsEnv } from '../support/dynamo.ts';
import { box, json, launches, living, SLEEPER } from './workers.ts';

export const SPEC = { name: 'app', roles: { web: { command: SLEEPER, instances: 2 } } };

const historyOf = async ({ client }) => (await client.history('app')).history;

export async function stop(server) {
  server.child.kill('SIGTERM');
  await server.ended;
}

/** Flexes, and waits until the processes and Herdwick agree. */
export async function resize({ client }, web: number) {
  await client.flex('app', { roles: { web } });
  const view = async () => [(await client.status('app')).settled, living().length];
  await expect.poll(view).toEqual([true, web]);
}

/** From the embedded store to each of `stops` in turn, as docs/operations/backup.md says. `{}` is embedded again. */
export async function move(startStore, stops = [{ HERDWICK_TABLE: 'moved' }, {}]) {
  const store = await startStore();
  onTestFinished(store.close);
  Object.assign(box.env, awsEnv(store.endpoint));
  let server = await box.serve();
  await server.client.apply(SPEC);
  await resize(server, 2);

  for (const [index, settings] of stops.entries()) {
    const size = 3 + index;
    const [processes, history] = [living(), await historyOf(server)];
    await stop(server);
    const { items } = await json('backup', 'state.jsonl');
    const embedded = Object.keys(settings).length === 0;
    if (embedded) renameSync(join(server.data, 'store'), join(box.dir, `old-store-${index}`));
    Object.assign(box.env, { HERDWICK_TABLE: '', HERDWICK_STORE: '' }, settings);
    expect(await json('restore', 'state.jsonl')).toEqual({ file: 'state.jsonl', apps: 1, items });

    server = await box.serve();
    await resize(server, size);
    expect(living().slice(0, -1)).toEqual(processes);
    expect(launches()).toHaveLength(size);
    expect((await historyOf(server)).slice(0, history.length)).toEqual(history);
  }
}
