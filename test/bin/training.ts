// Gangs and slow checks with real processes, for any driver.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { ROOT } from '../support/bin.ts';
import { box, json, launches, lines, living, SIGN_IN, specFile } from './workers.ts';
import { inBox, killWorker } from './yarn/site.ts';

const SMALL = { memory: '128Mi' };
const PATIENT = { interval: 100, timeout: 120_000 };

/** Each member notes its rank, and any process of an earlier generation that is still alive. */
const MEMBER = `
  for pid in $(awk '$2 < ENVIRON["HERDWICK_ATTEMPT"] { print $4 }' launches); do
    kill -0 $pid 2>/dev/null && echo $pid >> overlaps
  done
  echo "$HERDWICK_GENERATION $RANK/$WORLD_SIZE" >> ranks; echo "$MASTER_ADDR:$MASTER_PORT" >> masters
  trap 'sleep 0.5; exit 1' TERM
  ${SIGN_IN}
  until [ -e finish ]; do sleep 0.1; done`;

export async function gangRestartsWhole(client): Promise<void> {
  box.file('launches', '');
  const worker = { command: inBox(MEMBER), instances: 3, restart: 'on-failure', resources: SMALL };
  await json('apply', specFile({ name: 'app', gang: { preset: 'pytorch' }, roles: { worker } }));
  await expect.poll(living, PATIENT).toHaveLength(3);
  killWorker('worker-1');
  await expect.poll(launches, PATIENT).toHaveLength(6);
  box.file('finish', '');

  await expect.poll(async () => (await client.status('app')).state, PATIENT).toBe('succeeded');
  expect(lines('overlaps')).toEqual([]);
  expect(lines('ranks').sort()).toEqual(['1 0/3', '1 1/3', '1 2/3', '2 0/3', '2 1/3', '2 2/3']);
  expect(new Set(lines('masters').slice(3)).size).toBe(1);
  expect(await client.status('app')).toMatchObject({
    gang: { generation: 2, restarts: 1 },
    roles: { worker: { failed: 1, recentFailures: 1 } },
  });
}

/** `memory` is such that the cluster has room for `size` containers, and not for twice that. */
export async function rivalGangsFinish(client, size: number, memory: string): Promise<void> {
  const command = inBox('echo $HERDWICK_APP >> order; sleep 1');
  const worker = { command, instances: size, restart: 'never', resources: { memory } };
  const names = ['one', 'two'];
  const gang = { timeout: '5s' };
  await Promise.all(names.map((name) => client.apply({ name, gang, roles: { worker } })));
  const states = () => Promise.all(names.map(async (name) => (await client.status(name)).state));
  await expect.poll(states, PATIENT).toEqual(['succeeded', 'succeeded']);
  expect(lines('order')).toHaveLength(2 * size);
}

export async function slowExampleMends(client): Promise<void> {
  const spec = parse(readFileSync(join(ROOT, 'examples/slow.yaml'), 'utf8'));
  const { worker } = spec.roles;
  Object.assign(worker, { command: inBox(`${SIGN_IN}\n${worker.command}`), resources: SMALL });
  await json('apply', specFile(spec));
  await expect.poll(async () => (await client.status('sieve')).state, PATIENT).toBe('succeeded');

  const { verdicts, failed } = (await client.status('sieve')).roles.worker;
  const replaced = verdicts.filter(({ action }) => action === 'replaced');
  const named = replaced.map(({ instance, policy }) => `${instance} ${policy}`);
  expect([named.sort(), failed]).toEqual([['worker-1 throughput', 'worker-2 stall'], 0]);
  for (const { instance, host } of replaced) {
    const hosts = launches().flatMap((each) => (each.instance === instance ? each.host : []));
    expect(hosts).toEqual([host, expect.not.stringMatching(`^${host}$`)]);
  }
}
