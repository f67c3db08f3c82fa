// examples/pytorch on real PyTorch. `npm run test:pytorch` runs it, with a python3 that has torch.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { SharedYarn } from '../drivers/yarn/cluster.ts';
import { ROOT } from '../support/bin.ts';
import { describeWith } from '../support/prerequisite.ts';
import { TORCH } from '../support/torch.ts';
import { YARN } from '../support/yarn.ts';
import { box, json, specFile } from './workers.ts';
import { Site } from './yarn/site.ts';

const PATIENT = { interval: 200, timeout: 300_000 };

/** Its output goes to a file of the test's too, so that the test does not rest on `logs`. */
async function apply(name: string, edit = (command: string) => command) {
  cpSync(join(ROOT, 'examples/pytorch'), box.dir, { recursive: true });
  const spec = parse(readFileSync(join(box.dir, 'job.yaml'), 'utf8'));
  const [{ worker }, log] = [spec.roles, box.file(`${name}.log`, '')];
  worker.command = `${edit(worker.command)} >> '${log}'`;
  await json('apply', specFile({ ...spec, name, env: { PATH: process.env.PATH } }));
  return (pattern: RegExp) => [...readFileSync(log, 'utf8').matchAll(pattern)].map(([, x]) => +x);
}

async function ended(client, name: string) {
  await expect.poll(async () => (await client.status(name)).endedAt, PATIENT).toBeDefined();
  const status = await client.status(name);
  expect(status.state, status.diagnostics).toBe('succeeded');
  return status;
}

async function resumes(client) {
  const calm = await apply('calm');
  await ended(client, 'calm');

  const said = await apply('killed');
  await expect.poll(() => said(/saved step (\d+)/g), PATIENT).toContain(100);
  process.kill(said(/rank 1 of 3, pid (\d+)/g)[0], 'SIGKILL');
  expect(await ended(client, 'killed')).toMatchObject({
    gang: { generation: 2, restarts: 1 },
    roles: { worker: { failed: 1 } },
  });
  const starts = said(/starts at step (\d+)/g);
  expect(starts).toEqual([0, 0, 0, starts[3], starts[3], starts[3]]);
  expect(starts[3]).toBeGreaterThanOrEqual(100);
  const [weights] = calm(/sum to ([\d.]+)/g);
  expect(said(/sum to ([\d.]+)/g)).toEqual(Array(3).fill(expect.closeTo(weights, 2)));
}

describeWith([TORCH], 'on the local driver', () => {
  it('a job that loses a rank resumes, and ends with the weights of one that did not', async () => {
    await resumes((await box.serve(['--hosts', '3'])).client);
  });

  it('torchrun needs no flags but its own processes', async () => {
    const { client } = await box.serve(['--hosts', '3']);
    const torchrun = 'python3 -m torch.distributed.run --nproc_per_node 2';
    const said = await apply('nested', (c) => `${c.replace('python3', torchrun)} --steps 25`);
    await ended(client, 'nested');
    expect(said(/rank (\d) of 6/g).sort()).toEqual([0, 1, 2, 3, 4, 5]);
  });
});

describeWith([TORCH, ...YARN], 'on YARN', () => {
  const shared = new SharedYarn();

  it('a job that loses a rank resumes, and ends with the weights of one that did not', async () => {
    await resumes((await Site.open(shared)).client);
  });
});
