import { expect, test } from 'vitest';
import { parseSpec } from '../../lib/spec/schema/parse.ts';

const read = (vcores) =>
  parseSpec({ name: 'a', roles: { web: { command: 'run', resources: { vcores } } } }).roles.web
    .resources.vcores;

test.each([
  [2, 2],
  ['2', 2],
  [0.5, 0.5],
  ['0.001', 0.001],
  [1.001, 1.001],
  ['250m', 0.25],
  ['1001m', 1.001],
  ['MAX', 'max'],
])('vcores of %j is %j', (given, value) => expect(read(given)).toBe(value));

test.each([0, -1, 0.0005, 1.2345, '0m', '0.5m', '250M', 10_000.5, '1.000', 'half', true])(
  'vcores of %j is refused',
  (given) => expect(() => read(given)).toThrow(/from 0.001 to 10000 with at most three decimals/),
);
