import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { podScript } from '../../lib/drivers/supervisor/script.ts';
import { MAX_VARIABLE_BYTES, MAX_WORD_BYTES } from '../../lib/spec/schema/limits.ts';
import { parseSpec } from '../../lib/spec/schema/parse.ts';

const list = (times) => '${d.p}'.repeat(times);
const d = { command: 'x', instances: 1000, ports: ['p'] };
const parse = (web, rest = {}) =>
  parseSpec({ name: 'a', roles: { d, web: { command: 'x', ...web } }, ...rest });
const variables = Array.from({ length: 9 }, (_, n) => [`V${n}`, list(30)]);

test.each([
  [
    { env: { A: list(10_000) } },
    {},
    /^roles.web.env.A: the variable A would take at least 39053 KiB/,
  ],
  [{}, { env: { A: list(33) } }, /^env.A: the variable A .* limit is 127 KiB\. [^\n]*$/],
  [{ command: ['x', list(29)] }, {}, /^roles.web.command: the command .* limit is 112 KiB/],
  [
    { files: { f: { text: list(800), template: true } } },
    {},
    /^roles.web.files.f: the template "f"/,
  ],
  [{ env: Object.fromEntries(variables) }, {}, /^roles.web.env.V8: .* over 960 KiB together/],
  [
    { env: { A: '$A'.repeat(30_000) } },
    { env: { A: 'x'.repeat(60_000) } },
    /^roles.web.env.A: .*repeats/,
  ],
])('what could never be launched is refused by name (%#)', (web, rest, message) => {
  expect(() => parse(web, rest)).toThrow(message);
});

test('what the shortest addresses would fit is taken', () => {
  const files = { f: { text: list(700), template: true }, plain: { text: list(9000) } };
  expect(parse({ env: { A: list(32) }, files }).roles.web.env.A).toBe(list(32));
});

test('a role may have 1,000 different references, in all of its texts together', () => {
  const each = Array.from({ length: 1000 }, (_, n) => `\${d-${n}.p}`).join();
  expect(parse({ env: { A: each, B: each } }).roles.web.env.B).toBe(each);
  expect(() => parse({ command: 'x ${d.p}' }, { env: { A: each } })).toThrow(
    /^roles.web.command: with the command, a role has over 1000 different references/,
  );
});

test('the app and a role may each have 1,000 variables', () => {
  const env = (length) => Object.fromEntries(Array.from({ length }, (_, n) => [`V${n}`, '']));
  expect(parse({ env: env(1000) }, { env: env(1000) }).env).toEqual(env(1000));
  expect(() => parse({ env: env(1001) })).toThrow(/^roles.web.env: has 1001 variables[^\n]*$/);
});

test.runIf(process.platform === 'linux')('Linux starts a program at the limits', () => {
  const env = { ['N'.repeat(255)]: 'x'.repeat(MAX_VARIABLE_BYTES) };
  const command = 'exit 7 #'.padEnd(MAX_WORD_BYTES, 'x');
  // A pod gets its command inside the supervisor's script, which is one argument.
  const script = podScript({ command, graceMs: 1000, hooks: '#'.repeat(2000) });
  expect(spawnSync('/bin/sh', ['-c', command, script], { env }).status).toBe(7);
});
