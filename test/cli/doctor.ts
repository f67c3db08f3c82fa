import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished } from 'vitest';
import { box } from '../bin/workers.ts';
import { expectNoSecret } from '../functions/api.ts';
import { TOKEN } from '../support/bin.ts';

/** The findings that are neither ok nor skipped, each as one line. */
export async function faults(env = {}, ...args) {
  const command = box.start(['doctor', '--json', ...args], { HERDWICK_TOKEN: TOKEN, ...env });
  const { code, stdout, stderr } = await command.ended;
  expectNoSecret(stdout);
  expect(stderr).toBe('');
  const { ok, checks } = JSON.parse(stdout);
  const failed = checks.some(({ result }) => result === 'failed');
  expect([ok, code]).toEqual(failed ? [false, 1] : [true, 0]);
  return checks
    .filter(({ result }) => result !== 'ok' && result !== 'skipped')
    .map(({ result, check, detail, fix }) => `${result} ${check}: ${detail} Fix: ${fix}`);
}

export async function expectFault(pattern, env, ...args) {
  expect(await faults(env, ...args)).toEqual([expect.stringMatching(pattern)]);
}

/** Gives its address, and lasts for the test. */
export async function listening(handler, server = createServer(), scheme = 'http') {
  await once(server.on('request', handler).listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `${scheme}://127.0.0.1:${server.address().port}`;
}
