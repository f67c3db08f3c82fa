// The token file, from its bytes to what a run's containers are offered, on a virtual clock.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { systemClock } from '../../../lib/base/clock.ts';
import { Checkpoint } from '../../../lib/drivers/yarn/checkpoint.ts';
import { readCredentials, writeCredentials } from '../../../lib/drivers/yarn/hadoop/credentials.ts';
import { TokenFile } from '../../../lib/drivers/yarn/hadoop/token-file.ts';
import { passedOn } from '../../../lib/drivers/yarn/node/launch.ts';
import { RunTokens } from '../../../lib/drivers/yarn/run-tokens.ts';
import { TokenWatch } from '../../../lib/drivers/yarn/token-watch.ts';
import { SAMPLE, WRITTEN_BY_HADOOP } from '../../fuzz/seeds/token-files.ts';
import { freshTokens, leaksIn } from '../../support/tokens.ts';

let dir, path;
beforeEach(() => {
  vi.useFakeTimers();
  dir = mkdtempSync(join(tmpdir(), 'herdwick-tokens-'));
  path = join(dir, 'tokens');
});
afterEach(() => {
  vi.useRealTimers();
  rmSync(dir, { recursive: true });
});

function write(tokens = freshTokens()) {
  writeFileSync(path, writeCredentials(tokens.file));
  return tokens;
}

function openRun(watch = new TokenWatch(new TokenFile(path), systemClock), entries = new Map()) {
  const [warnings, all, closing] = [[], [], new AbortController()];
  const tokens = RunTokens.open(watch, new Checkpoint({}, entries), {
    closed: closing.signal,
    warn: (message) => warnings.push(message),
    containers: { all, get: (id) => all.find((each) => each.id === id) },
  });
  const ask = (container, held, waitMs = 0) =>
    tokens.newer({ container, query: { held }, waitMs, signal: new AbortController().signal });
  return { tokens, ask, warnings, all, entries, close: () => closing.abort() };
}

test.each(Object.entries(WRITTEN_BY_HADOOP))(
  "reads Hadoop's %s format, and no part of it",
  (_, file) => {
    expect(readCredentials(file)).toEqual(SAMPLE);
    for (let length = 0; length < file.length; length++) {
      expect(() => readCredentials(file.subarray(0, length))).toThrow(/HDTS|cut short/);
    }
  },
);

test('writes what Hadoop writes', () => {
  expect(writeCredentials(SAMPLE)).toEqual(WRITTEN_BY_HADOOP.writable);
});

test.each([
  ['cannot be read (ENOENT)', () => {}],
  ['is not a file', () => mkdirSync(path)],
  ['is larger than 256 KiB', () => writeFileSync(path, Buffer.alloc(256 * 1024 + 1))],
  ["is not in Hadoop's token format", () => writeFileSync(path, 'SERUUwA=')],
  ['has the unknown format version 2', () => writeFileSync(path, 'HDTS\x02')],
])('a sidecar does not start with a file that %s', (fault, make) => {
  make();
  expect(() => new TokenFile(path)).toThrow(`${path} (HADOOP_TOKEN_FILE_LOCATION) ${fault}`);
});

test("the sidecar's own tokens and launch are not passed on, whatever their alias", () => {
  const { file, passed } = freshTokens();
  file.tokens.set('any', { ...file.tokens.get('hdfs'), kind: 'RM_DELEGATION_TOKEN' });
  const secrets = new Map([['herdwick.launch', Buffer.from('a script')], ...file.secrets]);
  expect(passedOn({ ...file, secrets })).toEqual(passed);
});

test('a waiting container is answered at a change that concerns it, and at no other', async () => {
  const tokens = write();
  const run = openRun();
  const { version } = run.tokens.forLaunch();
  tokens.file.tokens.delete('am');
  write(tokens);
  const unchanged = run.ask('c1', version, 5000);
  await vi.advanceTimersByTimeAsync(5000);
  expect(await unchanged).toBeUndefined();

  const changed = run.ask('c1', version, 25_000);
  const { file, passed } = write();
  await vi.advanceTimersByTimeAsync(1000);
  expect((await changed).split(' ')[0]).toBe(run.tokens.forLaunch().version);
  expect(run.tokens.forLaunch().credentials).toEqual(passed);
  expect(leaksIn((await changed) + [...run.entries.values()], file)).toEqual([]);
});

test('a successor has the same keys and versions, and another run has its own', () => {
  write();
  const first = openRun();
  expect(openRun(undefined, first.entries).tokens.forLaunch()).toEqual(first.tokens.forLaunch());
  expect(openRun().tokens.forLaunch().version).not.toBe(first.tokens.forLaunch().version);
});

test('a file that goes bad keeps its last good tokens, and is told of once for all runs', async () => {
  const { passed } = write();
  const watch = new TokenWatch(new TokenFile(path), systemClock);
  const runs = [openRun(watch), openRun(watch)];
  for (const spoil of [() => writeFileSync(path, 'HDTS\0\x01'), () => rmSync(path)]) {
    spoil();
    await vi.advanceTimersByTimeAsync(3000);
    expect(runs[1].tokens.forLaunch().credentials).toEqual(passed);
  }
  write();
  await vi.advanceTimersByTimeAsync(3000);
  expect(runs.flatMap(({ warnings }) => warnings)).toEqual([
    expect.stringMatching(/is cut short or damaged. Its last good tokens stay in use.$/),
    expect.stringMatching(/is good again.$/),
  ]);

  const waiting = runs[0].ask('c1', runs[0].tokens.forLaunch().version, 25_000);
  for (const run of runs) run.close();
  expect([await waiting, vi.getTimerCount()]).toEqual([undefined, 0]);
});

test('containers that stay behind are named once, until they catch up', async () => {
  write();
  const run = openRun();
  const confirm = (id) => void run.ask(id, run.tokens.forLaunch().version);
  run.all.push(
    ...['good', 'stuck', 'silent'].map((id) => ({ id, started: true })),
    { id: 'shipping', started: false },
    { id: 'stopping', started: true, dying: true },
  );
  confirm('stuck');
  write();
  confirm('good');
  await vi.advanceTimersByTimeAsync(59_000);
  expect(run.warnings).toEqual([]);
  await vi.advanceTimersByTimeAsync(600_000);
  expect(run.warnings).toEqual([expect.stringContaining(' s, stuck, silent did not confirm')]);
  ['stuck', 'silent'].forEach(confirm);
  await vi.advanceTimersByTimeAsync(600_000);
  expect(run.warnings.slice(1)).toEqual(['No container lacks its tokens now.']);
});

test('the search for leaks finds a token in each form, wherever it starts', () => {
  const { file } = freshTokens();
  const { password } = file.tokens.get('hdfs');
  for (const encoding of ['latin1', 'hex', 'base64', 'base64url'] as const) {
    for (const before of ['', 'a', 'ab']) {
      const text = Buffer.concat([Buffer.from(before), password, Buffer.from('z')]).toString(
        encoding,
      );
      expect(leaksIn(text, file)).toContain(encoding === 'latin1' ? 'raw' : encoding);
    }
  }
});
