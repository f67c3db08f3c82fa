import { expect, test } from 'vitest';
import { parseExpiry } from '../../lib/cli/arguments.ts';
import { box, json } from '../bin/workers.ts';

test('--expires takes a duration, a date or a time with its zone, and nothing vague', () => {
  expect(parseExpiry('90d') - Date.now()).toBeCloseTo(90 * 86_400_000, -4);
  expect(parseExpiry('2999-01-31')).toBe(Date.UTC(2999, 0, 31));
  expect(parseExpiry('2999-01-31T18:00:00+02:00')).toBe(Date.UTC(2999, 0, 31, 16));
  for (const text of ['', '0', '90', '-1d', '2999-02-30', '2001-01-01', '2999-01-31T18:00:00']) {
    expect(() => parseExpiry(text), text).toThrow(/Give a duration/);
  }
});

test('the list, `doctor` and any command tell of a token that has expired', async () => {
  await box.serve(['--driver', 'none']);
  const scope = ['--access', 'read', '--apps', '*'];
  const { token, expiresAt } = await json('token', 'create', 'ci', ...scope, '--expires', '3s');
  await expect.poll(Date.now).toBeGreaterThan(expiresAt);
  expect((await box.herdwick('token', 'list')).stdout).toMatch(/EXPIRES\n.*\(expired\)/);
  const { code, stdout } = await box.start(['doctor'], { HERDWICK_TOKEN: token }).ended;
  expect([code === 0, stdout]).toEqual([false, expect.stringContaining('ci expired at')]);
  expect(await box.start(['list'], { HERDWICK_TOKEN: token }).ended).toMatchObject({
    code: 4,
    stderr: expect.stringContaining('ci expired at'),
  });
  const again = await box.herdwick(
    'token',
    'create',
    'ci',
    ...scope,
    '--expires',
    '2999-06-15T12:00:00Z',
  );
  expect(again.stderr).toContain('It expires on 2999-06-1');
});
