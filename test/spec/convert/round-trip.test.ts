import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readSpecFile } from '../../../lib/spec/read/file.ts';
import { MAX_DURATION_MS, MAX_MEMORY_MB } from '../../../lib/spec/schema/limits.ts';
import { formatSpec, parseSpec } from '../../../lib/spec/schema/parse.ts';
import { SpecError } from '../../../lib/spec/spec-error.ts';
import { app } from '../helpers.ts';

const SEED = 20_260_101;
const some = (
  model: Record<string, fc.Arbitrary<unknown>>,
  ...requiredKeys: string[]
): fc.Arbitrary<object> => fc.record(model, { requiredKeys });
const duration = fc
  .integer({ min: 1, max: 2 ** 31 - 1 })
  .map((n) => `${((n * 997) % MAX_DURATION_MS) + 1}ms`);
const text = fc.oneof(
  fc.string({ unit: 'grapheme' }),
  fc.constantFrom('1.10', 'null', '$${a.b}', 'a\nb'),
);
const env = fc.dictionary(fc.constantFrom('A', 'b_1', 'constructor'), fc.oneof(text, fc.integer()));
const command = fc.oneof(
  text.map((rest) => `run ${rest}`),
  fc.array(text).map((rest) => ['run', ...rest]),
);
const role = some(
  {
    command,
    env,
    instances: fc.nat(1000),
    resources: some({
      memory: fc.oneof(fc.constantFrom('max', '2G'), fc.integer({ min: 1, max: MAX_MEMORY_MB })),
      vcores: fc.constantFrom('max', 4, 0.25, '1500m'),
      gpus: fc.nat(8),
    }),
    ports: fc.constantFrom(['http'], [{ name: 'http', port: 80 }]),
    restart: fc.constantFrom('always', 'on-failure', 'never'),
    placement: some({ escalateAfter: duration, spread: fc.boolean(), label: fc.constant('gpu') }),
    failures: some({
      limit: fc.integer({ min: -1, max: 5 }),
      perHost: fc.integer({ min: -1, max: 5 }),
      window: duration,
      shortLife: duration,
      backoff: duration,
    }),
    health: some({
      minPercent: fc.double({ min: 1, max: 100, noNaN: true }),
      for: duration,
      after: duration,
    }),
    stop: some({ grace: duration, signal: fc.constantFrom('SIGQUIT', 'int', 'TERM') }),
    ready: fc.oneof(
      some({ command, restartAfter: duration }, 'command'),
      some({ http: fc.constant('/') }),
    ),
  },
  'command',
  'ports',
);
const document = some(
  {
    name: fc.constant('shop'),
    env,
    lifetime: duration,
    startTimeout: duration,
    roles: fc.dictionary(fc.constantFrom('web', 'DB', 'constructor', '7'), role, { minKeys: 1 }),
  },
  'name',
  'roles',
);

test('a spec survives JSON, and being written out and read again', () => {
  const property = fc.property(document, (input) => {
    const spec = parseSpec(input);
    const written = formatSpec(spec);
    expect(JSON.stringify(spec, (_, value) => value ?? 'absent')).toBe(JSON.stringify(spec));
    expect(JSON.parse(JSON.stringify(spec))).toEqual(spec);
    expect(parseSpec(written)).toEqual(spec);
    expect(readSpecFile(JSON.stringify(written), 'a.json').spec).toEqual(spec);
    expect(readSpecFile(stringify(written), 'a.yaml').spec).toEqual(spec);
  });
  fc.assert(property, { seed: SEED, numRuns: 150 });
});

test('a document has the units that people write', () => {
  expect(formatSpec(parseSpec(app())).roles.web).toMatchObject({
    resources: { memory: '256Mi' },
    stop: { grace: '30s' },
  });
});

test('any value under any key is read, or refused with a SpecError', () => {
  const ours = [...Object.keys(parseSpec(app()).roles.web!), 'ready', 'health'];
  const theirs = [
    'name',
    'launch_command',
    'resource',
    'configuration',
    'dependencies',
    'readiness_check',
    'placement_policy',
    'artifact',
  ];
  const files = fc.oneof(
    fc.dictionary(fc.constantFrom(...ours), fc.jsonValue()).map((web) => app(web)),
    fc
      .dictionary(fc.constantFrom(...theirs), fc.jsonValue())
      .map((keys) => ({ name: 'shop', components: [{ name: 'web', ...keys }] })),
  );
  const property = fc.property(files, (file) => {
    try {
      return readSpecFile(JSON.stringify(file), 'a.json').spec.name === 'shop';
    } catch (error) {
      if (!(error instanceof SpecError)) throw error;
      return error.issues.every(({ message, line }) => message && line === 1);
    }
  });
  fc.assert(property, { seed: SEED, numRuns: 500 });
});
