import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { appendRecord, readRecord } from '../../../lib/drivers/local/record.ts';
import { groupMembers, isAlive, liveGroups } from '../../support/processes.ts';
import { Harness } from '../contract/harness.ts';
import { stalled, webServer } from '../contract/shipments.ts';
import { localCluster } from './cluster.ts';

const SLEEPER = 'echo $$; exec sleep 600';
const awaitFile = (name: string): string => `until [ -e ${name} ]; do sleep 0.05; done`;

test.each([1, 2, 3, 4, 5])('kill -9 at step %i of a launch runs the command once', async (step) => {
  const { dir, open } = localCluster();
  const command = `echo $$ >> runs; ${SLEEPER}`;
  const script = join(import.meta.dirname, '../contract/doomed-driver.ts');
  const args = ['--import', 'tsx', script, dir, String(step), command];
  const doomed = spawn(process.execPath, args, { stdio: 'inherit' });
  expect(await once(doomed, 'exit')).toEqual([null, 'SIGKILL']);

  // As the functions would: repeat the open commands, and replace a container that is lost.
  const h = new Harness(await open());
  const live = async (): Promise<string> => {
    if ((await h.inventory()).length === 0) await h.grant();
    const { container } = (await h.inventory())[0]!;
    h.launch(container, command);
    return h.output(container);
  };
  await expect.poll(live).toMatch(/^\d+\n$/);
  expect(readFileSync(join(dir, 'runs'), 'utf8')).toBe(await live());
  expect(liveGroups(dir).size).toBe(1);
  expect(h.all('completed').map(({ cause }) => cause)).toEqual(step === 4 ? ['host-lost'] : []);
});

test('real exit codes and output are learnt, from before the adoption and after', async () => {
  const { dir, open } = localCluster();
  const old = new Harness(await open());
  const early = await old.start(`echo up; ${awaitFile('a')}; sleep 600 & echo why >&2; exit 3`);
  const late = await old.start(`echo up; ${awaitFile('b')}; echo more; exit 4`);
  await Promise.all([old.line(early), old.line(late)]);
  await old.driver.close();
  const group = liveGroups(dir).get(early)!;
  writeFileSync(join(dir, 'a'), '');
  await expect.poll(() => isAlive(group)).toBe(false);

  const driver = await open();
  expect(driver.inherited()).toEqual([old.ref]);
  const h = new Harness(driver);
  expect(await h.first('completed', early)).toMatchObject({ exitCode: 3, message: 'why' });
  expect(groupMembers(group)).toEqual([]);
  writeFileSync(join(dir, 'b'), '');
  expect((await h.first('completed', late)).exitCode).toBe(4);
  expect(await h.output(late)).toBe('up\nmore\n');

  h.run.stored(h.events);
  await driver.close();
  expect((await open()).inherited()).toEqual([]);
});

const KILLS = ['its own child', 'adopted', 'without a driver'].flatMap((when) =>
  ['wrapper', 'group'].map((what) => [what, when]),
);
test.each(KILLS)('SIGKILL of the %s, %s, ends the whole container', async (what, when) => {
  const { dir, open } = localCluster();
  let h = new Harness(await open());
  const container = await h.start(SLEEPER);
  const pid = Number(await h.line(container));
  const group = liveGroups(dir).get(container)!;
  if (when !== 'its own child') await h.driver.close();
  if (when === 'adopted') h = new Harness(await open());
  process.kill(what === 'group' ? -group : group, 'SIGKILL');
  await expect.poll(() => isAlive(group)).toBe(false);
  if (when === 'without a driver') h = new Harness(await open());
  expect((await h.first('completed', container)).exitCode).toBe(137);
  expect(isAlive(pid)).toBe(false);
});

test.each([
  ['leads its group', 'echo $$; exec sleep 600'],
  ['is in a group without a leader', 'sleep 600 & echo $!'],
])('a stranger that reused the pid and %s is left alone', async (_, script) => {
  const { dir, open, folderOf } = localCluster();
  const old = new Harness(await open());
  const container = await old.start(SLEEPER);
  await old.line(container);
  await old.driver.close();
  process.kill(-liveGroups(dir).get(container)!, 'SIGKILL');

  const leader = spawn('sh', ['-c', script], { detached: true });
  const stranger = Number(String(await once(leader.stdout, 'data')));
  onTestFinished(() => void process.kill(stranger, 'SIGKILL'));
  const wrapper = { pid: leader.pid!, start: '1' };
  appendRecord(folderOf(container), { launch: { wrapper, graceMs: 0 }, killAt: 0 });

  const h = new Harness(await open());
  h.release(container, 0);
  await h.first('completed', container);
  await h.first('completed', await h.start('true'));
  expect(isAlive(stranger)).toBe(true);
});

test('after a reboot containers are lost, and no pid is trusted', async () => {
  const { open, folderOf } = localCluster();
  const old = new Harness(await open());
  const container = await old.start(SLEEPER);
  const pid = Number(await old.line(container));
  await old.driver.close();
  const { boot } = readRecord(folderOf(container));
  appendRecord(folderOf(container), { boot: 'an earlier one' });
  const h = new Harness(await open());
  appendRecord(folderOf(container), { boot });
  expect((await h.first('completed', container)).cause).toBe('host-lost');
  expect(isAlive(pid)).toBe(true);
});

test('a release resumes, without a second SIGTERM', async () => {
  const { open } = localCluster();
  const old = new Harness(await open());
  const container = await old.start(`trap 'echo term' TERM; echo up; while :; do sleep 0.05; done`);
  await old.line(container);
  old.release(container, 2000);
  await expect.poll(() => old.output(container)).toContain('term');
  await old.driver.close();
  const h = new Harness(await open());
  h.release(container, 600_000);
  expect((await h.first('completed', container)).exitCode).toBe(137);
  expect(await h.output(container)).toBe('up\nterm\n');
});

test('probes resume, memory stays taken, and a host no longer played runs on', async () => {
  const { dir, open } = localCluster();
  const old = new Harness(await open());
  const probed = await old.start(SLEEPER, { ready: { command: ['test', '-e', 'go'] } });
  const stranded = await old.start(SLEEPER, {}, { hosts: ['host-3'] });
  await Promise.all([old.line(probed), old.line(stranded)]);
  await old.driver.close();

  const h = new Harness(await open({ hosts: 2, hostMemoryMb: 100 }));
  expect((await h.first('ready', probed)).ready).toBe(false);
  writeFileSync(join(dir, 'go'), '');
  await expect.poll(() => h.all('ready').at(-1)?.ready).toBe(true);
  expect((await h.grant({ hosts: ['host-1'] })).host).toBe('host-2');
  expect(h.run.isLive(stranded)).toBe(true);
});

test('a folder of another format is refused and kept', async () => {
  const { open, folderOf } = localCluster();
  const old = new Harness(await open());
  const folder = folderOf((await old.grant()).container);
  await old.driver.close();
  appendRecord(folder, { format: 2 });
  await expect(open()).rejects.toThrow('has format 2');
  expect(existsSync(folder)).toBe(true);
  appendRecord(folder, { format: 1 });
});

test('secrets are in no record, yet a successor probes with them and explains a crash', async () => {
  const { open, folderOf } = localCluster();
  const old = new Harness(await open());
  old.secrets.set('db', 'hush');
  const launch = { secrets: { DB: 'db' }, ready: { command: '[ ${#DB} = 4 ]' } };
  const running = await old.start(SLEEPER, launch);
  const crashed = await old.start('echo "$DB" >&2; exit 3', launch);
  await Promise.all([old.first('ready', running), old.first('completed', crashed)]);
  await old.driver.close();
  expect(JSON.stringify([running, crashed].map(folderOf).map(readRecord))).not.toContain('hush');

  const h = new Harness(await open());
  h.secrets.set('db', 'hush');
  expect((await h.first('completed', crashed)).message).toBe('hush');
  expect((await h.first('ready', running)).ready).toBe(true);
});

test('a download that fails while no driver runs is a failed start', async () => {
  const { dir, open } = localCluster();
  const old = new Harness(await open());
  const slow = stalled();
  const { url } = await webServer({ '/a': slow.answer });
  const container = await old.start('true', { files: [{ path: 'a', from: `${url}/a` }] });
  await expect.poll(() => slow.open.size).toBe(1);
  await old.driver.close();
  for (const response of slow.open) response.destroy();
  await expect.poll(() => liveGroups(dir).size).toBe(0);

  const h = new Harness(await open());
  const message = expect.stringMatching(/^Could not ship "a"/);
  expect(await h.first('completed', container)).toMatchObject({ cause: 'start-failed', message });
});
