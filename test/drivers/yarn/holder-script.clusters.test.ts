// The holder's script under a real bash and OpenSSL, started as an NM would start it.
import { spawn, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../../lib/base/clock.ts';
import { signalGroup } from '../../../lib/drivers/local/processes.ts';
import { readCredentials, writeCredentials } from '../../../lib/drivers/yarn/hadoop/credentials.ts';
import { wordsAt } from '../../../lib/drivers/yarn/holder/port.ts';
import { holderLaunch, portOf, tokenIn } from '../../../lib/drivers/yarn/holder/script.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { groupMembers } from '../../support/processes.ts';

const OPENSSL = [{ name: 'OpenSSL', probe: ['openssl', 'version'] }];
const HOST = '127.0.0.77';

const amrm = (password: Buffer) => ({
  identifier: Buffer.from('0a0d0a09080110c8f1d4e3ab3410091080808001', 'hex'),
  ...{ password, kind: 'YARN_AM_RM_TOKEN', service: '' },
});

function node(token, { others = 0, listens = false } = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'herdwick-holder-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  const terms = { key: randomBytes(32), listens };
  const launch = holderLaunch(terms);
  const credentials = readCredentials(launch.tokens!);
  const other = { ...token, identifier: Buffer.alloc(3000, 10), kind: 'HDFS_DELEGATION_TOKEN' };
  for (let count = 0; count < others; count++) credentials.tokens.set(`hdfs-${count}`, other);
  credentials.tokens.set('', token);
  writeFileSync(join(dir, 'tokens'), writeCredentials(credentials));

  const env = {
    ...{ PATH: process.env.PATH, HADOOP_TOKEN_FILE_LOCATION: join(dir, 'tokens') },
    ...{ NM_HOST: HOST, CONTAINER_ID: 'container_e03_1700000000000_0001_09_000001' },
  };
  const script = `exec bash -c "${launch.command[0].replace('<LOG_DIR>', dir)}"`;
  const start = ['bash', ['-c', script], { cwd: dir, env, detached: true }] as const;
  expect(spawnSync(...start).status).toBe(1);
  return { dir, terms, start, words: readFileSync(join(dir, 'stderr'), 'utf8') };
}

describeWith(OPENSSL, "the holder's script", () => {
  test.each([
    ['a plain password', Buffer.alloc(20, 'x'), 0],
    ['one of line ends, among large tokens', Buffer.alloc(20, 10), 3],
    ['a longer one of NULs', Buffer.alloc(32), 1],
  ])('passes out %s, in less than the NM copies', (_, password, others) => {
    const { words, terms } = node(amrm(password), { others });
    expect(tokenIn(words, terms)).toEqual(amrm(password));
    expect(words.length).toBeLessThan(4096);
    expect(() => tokenIn(words, { ...terms, key: randomBytes(32) })).toThrow('not its token');
  });

  test('says so if its credentials have no such token', () => {
    const { words, terms } = node({ ...amrm(Buffer.alloc(20)), kind: 'OTHER' });
    expect(() => tokenIn(words, terms)).toThrow('found no YARN_AM_RM_TOKEN');
  });

  test('serves its words at its second start, to one caller after another', async () => {
    const token = amrm(Buffer.alloc(20, 'y'));
    const { terms, start } = node(token, { listens: true });
    const child = spawn(...start);
    onTestFinished(async () => {
      process.kill(-child.pid!, 'SIGKILL');
      await once(child, 'exit');
    });
    const fetched = async () =>
      tokenIn(
        await wordsAt(systemClock, HOST, portOf(terms, 9), new AbortController().signal),
        terms,
      );
    await expect.poll(fetched).toEqual(token);
    expect(await fetched()).toEqual(token);
  });

  test.each([
    [false, 'sleep\0infinity'],
    [true, 's_server'],
  ])('ends once its folder is deleted, unsignalled (listens: %s)', async (listens, program) => {
    const { dir, start } = node(amrm(Buffer.alloc(20)), { listens });
    const group = spawn(...start).pid!;
    onTestFinished(() => void signalGroup(group, 'SIGKILL'));
    const commands = () => groupMembers(group).map((pid) => readFileSync(`/proc/${pid}/cmdline`));
    await expect.poll(() => commands().join()).toContain(program);
    rmSync(dir, { recursive: true });
    await expect.poll(() => groupMembers(group)).toEqual([]);
  });
});
