// How real PyTorch programs are stopped. torchrun puts each rank in a session of its own, and a
// DataLoader's workers die of any SIGTERM, and take their trainer with them.
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { SharedYarn } from '../drivers/yarn/cluster.ts';
import { describeWith } from '../support/prerequisite.ts';
import { isAlive } from '../support/processes.ts';
import { TORCH } from '../support/torch.ts';
import { YARN } from '../support/yarn.ts';
import { box, json, lines, specFile } from './workers.ts';
import { inBox, Site } from './yarn/site.ts';

const PATIENT = { interval: 200, timeout: 300_000 };
const RANKS = 4;

const program = (name: string) => `'${join(import.meta.dirname, 'pytorch', name)}'`;
const notes = (name: string) => lines(name).map((line) => JSON.parse(line));

function apply(command: string, role: object, app = {}) {
  const worker = { command: inBox(command), resources: { memory: '1Gi' }, ...role };
  const env = { PATH: process.env.PATH };
  return json('apply', specFile({ name: 'app', env, roles: { worker }, ...app }));
}

/** Two containers, each with a torchrun and two ranks. Resolves once all four have met. */
async function startRanks() {
  box.file('ranks', '');
  const torchrun = `exec python3 -m torch.distributed.run --nproc_per_node 2 ${program('rank.py')}`;
  await apply(torchrun, { instances: 2, stop: { grace: '5s' } }, { gang: { preset: 'pytorch' } });
  const ranks = await ranksOf(1);
  expect(ranks).toMatchObject(Array(RANKS).fill({ world: RANKS, leadsSession: true }));
  return ranks;
}

async function ranksOf(attempt: number) {
  const read = () => notes('ranks').filter((rank) => rank.attempt === attempt);
  await expect.poll(read, PATIENT).toHaveLength(RANKS);
  const ranks = read();
  // These never end by themselves, so a test that fails must not leave them.
  onTestFinished(() => {
    for (const { pid } of ranks) if (isAlive(pid)) process.kill(pid, 'SIGKILL');
  });
  return ranks;
}

async function end(client, verb: 'stop' | 'kill') {
  await client[verb]('app');
  await expect.poll(async () => (await client.status('app')).endedAt, PATIENT).toBeDefined();
  return client.status('app');
}

function stopsPyTorch(open: () => Promise<{ client }>) {
  it.each(['stop', 'kill'] as const)("%s leaves none of torchrun's ranks", async (verb) => {
    const { client } = await open();
    const pids = (await startRanks()).map(({ pid }) => pid);
    await end(client, verb);
    expect(pids.filter(isAlive)).toEqual([]);
    const signalled = new Set(notes('signalled').map(({ pid }) => pid));
    if (verb === 'stop') expect(signalled).toEqual(new Set(pids));
  });

  it('no rank of a torchrun that was killed runs beside its successor', async () => {
    const { client } = await open();
    const [{ torchrun }] = await startRanks();
    process.kill(torchrun, 'SIGKILL');
    expect((await ranksOf(2)).flatMap(({ rivals }) => rivals)).toEqual([]);
    await end(client, 'kill');
  });

  it.each([
    ['the command', `exec python3 ${program('trainer.py')} TERM`, 'TERM'],
    ['behind a shell', `python3 ${program('trainer.py')} TERM; echo over`, 'TERM'],
    ['stopped by SIGUSR1', `python3 ${program('trainer.py')} USR1 | cat`, 'USR1'],
  ])('a trainer that is %s still has its data loaders as it saves', async (_, command, signal) => {
    const { client } = await open();
    await apply(command, { stop: { grace: '1m', signal: signal === 'TERM' ? undefined : signal } });
    await expect.poll(() => notes('training'), PATIENT).toHaveLength(1);
    const [[trainer, ...loaders]] = notes('training');
    expect(loaders).toHaveLength(2);
    const { roles } = await end(client, 'stop');
    expect([notes('saved'), roles.worker.killed]).toEqual([[loaders], 0]);
    expect([trainer, ...loaders].filter(isAlive)).toEqual([]);
  });
}

describeWith([TORCH], 'on the local driver', () => {
  stopsPyTorch(() => box.serve(['--hosts', '2']));
});

describeWith([TORCH, ...YARN], 'on YARN', () => {
  const shared = new SharedYarn();
  stopsPyTorch(() => Site.open(shared));
});
