import { expect, test } from 'vitest';
import { MAX_ISSUES } from '../../lib/spec/schema/limits.ts';
import { parseSpec, specJsonSchema } from '../../lib/spec/schema/parse.ts';
import { app, refusal } from './helpers.ts';

const message = (input: unknown): string => refusal(() => parseSpec(input)).message;
const many = (count: number, value: unknown): object =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, value]));

test('fills in every default, and adds no other key', () => {
  expect(parseSpec(app({ env: null, priority: undefined, health: null }))).toStrictEqual({
    name: 'shop',
    cluster: 'default',
    env: {},
    roles: {
      web: {
        command: 'serve',
        instances: 1,
        resources: { memory: 256, vcores: 1 },
        env: {},
        ports: [],
        restart: 'always',
        placement: { policy: 'sticky', escalateAfter: 30_000, spread: false },
        failures: {
          limit: 'unlimited',
          perHost: 3,
          window: 21_600_000,
          shortLife: 60_000,
          backoff: 1000,
        },
        stop: { grace: 30_000, drain: 2000 },
        update: { batch: 1, onFailure: 'pause', timeout: 600_000, minReady: 2000 },
        after: {},
        slow: {
          mode: 'observe',
          policies: ['throughput', 'stall'],
          window: 60_000,
          stallAfter: 300_000,
          warmup: 120_000,
          maxAttempts: 4,
          threshold: 70,
          minUnits: 5_000_000,
        },
      },
    },
  });
});

test.each([
  [{ instances: '2' }, { instances: 2 }],
  [
    { resources: { memory: '1.5G', vcores: 'MAX' } },
    { resources: { memory: 1536, vcores: 'max' } },
  ],
  [{ env: { A: 1, B: false, C: ' x ' } }, { env: { A: '1', B: 'false', C: ' x ' } }],
  [
    { placement: { spread: 'Yes', policy: 'STRICT' } },
    { placement: { spread: true, policy: 'strict' } },
  ],
  [{ restart: 'on_failure' }, { restart: 'on-failure', failures: { limit: 10 } }],
  [
    { restart: 'never', failures: { limit: 0, perHost: 0 } },
    { failures: { limit: 'unlimited', perHost: 0 } },
  ],
  [
    { restart: 'never', failures: { limit: -1, perHost: '-1' } },
    { failures: { limit: 'unlimited', perHost: 'unlimited' } },
  ],
  [{ health: {} }, { health: { minPercent: 65, for: 600_000, after: 600_000 } }],
  [{ health: { minPercent: '80%', after: 0 } }, { health: { minPercent: 80, after: 0 } }],
  [
    { ports: 'http', ready: { http: '/up', restartAfter: '1m' } },
    { ports: ['http'], ready: { port: 'http', restartAfter: 60_000 } },
  ],
  [
    { ports: [{ name: 'a', port: '80' }, { name: 'b' }] },
    { ports: [{ name: 'a', port: 80 }, 'b'] },
  ],
])('reads %j', (typed, meant) => expect(parseSpec(app(typed)).roles.web).toMatchObject(meant));

test.each([
  [{ instnaces: 2 }, 'instnaces: unknown key. Did you mean "instances"?'],
  [{ replicas: 2 }, 'replicas: unknown key. Did you mean "instances"?'],
  [{ memory: 2 }, 'memory: unknown key here. Move it under "resources".'],
  [{ cpu: 2 }, 'cpu: unknown key here. Move it under "resources", as "vcores".'],
  [{ ram: 2 }, 'ram: unknown key here. Move it under "resources", as "memory".'],
  [{ ports: { http: 8080 } }, 'or a fixed port like { name: http, port: 8080 }, not a map.'],
  [{ env: { HERDWICK_CONTAINER: 'a' } }, 'Herdwick sets this variable'],
  [{ instances: -1 }, 'instances: must be a whole number from 0 to 100000, not -1.'],
  [{ instances: null }, 'instances: must be a whole number from 0 to 100000, not empty.'],
  [{ instances: '1.000' }, 'Leave out separators.'],
  [{ priority: 2 ** 30 }, 'priority: must be a whole number from 1 to 1073741823'],
  [{ stop: { grace: 30 } }, 'stop.grace: 30 needs a unit. Write 30s'],
  [{ stop: { grace: '3651d' } }, 'must be at most 3650d'],
  [{ resources: { memory: 2 ** 30 } }, 'A bare number counts MiB.'],
  [{ health: { minPercent: 0.65 } }, 'must be a percentage'],
  [{ restart: 'allways' }, 'Did you mean "always"?'],
  [{ command: undefined }, 'command: is missing'],
  [{ command: ' ' }, 'command: is empty'],
  [{ command: [] }, 'command: is empty'],
  [{ command: ['a', 'b\0'] }, 'command[1]: has a NUL'],
  [{ env: { 'A-B': '' } }, "env.A-B: a variable's name"],
  [{ env: { HERDWICK_ADDRESS: '' } }, 'Herdwick sets this variable'],
  [{ env: JSON.parse('{"__proto__": "x"}') }, 'env.__proto__: JavaScript reserves'],
  [{ env: { PORT_A: '1' }, ports: ['a'] }, 'env.PORT_A: Herdwick sets this variable'],
  [{ ports: ['__proto__'] }, 'ports[0]: must be a name'],
  [{ ports: [8080] }, '{ name: http, port: 8080 }'],
  [{ ports: [{ name: 'a', prot: 1 }] }, 'ports[0].prot: unknown key. Did you mean "port"?'],
  [{ ports: ['a-b', 'A_b'] }, 'would both be given as PORT_A_B'],
  [
    {
      ports: [
        { name: 'a', port: 1 },
        { name: 'b', port: 1 },
      ],
    },
    'port 1 is listed twice',
  ],
  [{ ports: ['a', 'b'], ready: { http: '/' } }, 'Add "port": a or b.'],
  [{ ports: ['http'], ready: { port: 'htp' } }, 'Did you mean "http"?'],
  [{ ports: ['a'], ready: { port: 'a', command: 'x' } }, 'has two checks'],
  [{ ready: { restartAfter: '1s' } }, 'has nothing to check'],
  [{ after: 'constructor' }, 'after[0]: there is no role "constructor"'],
  [{ after: 'web' }, 'can never be met: web waits for web'],
])('refuses %j with one issue', (web, expected) => {
  const { issues, message } = refusal(() => parseSpec(app(web)));
  expect(message).toContain(expected);
  expect(issues).toHaveLength(1);
});

test('refuses what is wrong with the app as a whole', () => {
  const role = { command: 'x' };
  expect(message(null)).toContain('must be a map');
  expect(message({ ...app(), name: 'Shop' })).toContain('lower-case');
  expect(message({ name: 'a', roles: {} })).toContain('roles: is empty');
  expect(message(app({}, { 'db-1': role }))).toContain('may not end in -<digits>');
  expect(message(app({}, JSON.parse('{"__proto__": {"command": "x"}}')))).toContain('reserves');
  expect(message(app({ priority: 1 }, { db: { ...role, priority: 1 } }))).toContain(
    '"web" has priority 1 too',
  );
  expect(message(app({ instances: 100_000 }, { db: role }))).toContain('100001 instances in all');
  expect(message(app({}, many(100, role)))).toContain('has 101 roles');
  expect(message(app({ env: many(3, 'é'.repeat(30_000)) }))).toContain('larger than 128 KiB');
  expect(message(JSON.parse('['.repeat(5000) + ']'.repeat(5000)))).toContain('levels deep');
});

test('takes names that every object inherits', () => {
  const db = { command: 'x', ports: ['toString'] };
  const spec = parseSpec(
    app(
      { after: 'constructor', env: { constructor: '${constructor.toString}' } },
      { constructor: db },
    ),
  );
  expect(Object.keys(spec.roles)).toEqual(['web', 'constructor']);
  expect(Object.entries(spec.roles.web!.env)).toEqual([['constructor', '${constructor.toString}']]);
});

test('reports every error at once, up to a cap', () => {
  const input = app(
    { instances: 'x', colour: 1, after: ['bd'] },
    { db: {}, 'a b': { command: 'x' } },
  );
  const paths = refusal(() => parseSpec(input)).issues.map(({ path }) => path.slice(1).join('.'));
  expect(paths.sort()).toEqual(['a b', 'db.command', 'web.after.0', 'web.colour', 'web.instances']);

  const error = refusal(() => parseSpec(app(many(MAX_ISSUES + 7, 1))));
  expect(error.issues).toHaveLength(MAX_ISSUES);
  expect(error.message).toMatch(/and 7 more\.$/);
});

test('refuses waits that can never be met, but not mutual references', () => {
  const db = { command: 'db ${web.http}', ports: ['sql'] };
  const web = { ports: ['http'], env: { DB: '${db.sql}' } };
  expect(Object.keys(parseSpec(app(web, { db })).roles)).toHaveLength(2);
  expect(message(app({ ...web, after: 'db' }, { db }))).toContain(
    'roles.web.after[0]: can never be met: web waits for db, which needs ${web.http}.',
  );
  expect(message(app({ after: 'db' }, { db: { command: 'x', after: 'web' } }))).toContain(
    'web waits for db; db waits for web',
  );
});

test('describes its input as JSON Schema', () => {
  expect(specJsonSchema()).toMatchObject({
    required: ['name', 'roles'],
    additionalProperties: false,
    properties: {
      roles: {
        additionalProperties: {
          required: ['command'],
          properties: { instances: { type: 'integer', default: 1 } },
        },
      },
    },
  });
});

test.each(['SIGQUIT', 'QUIT', 'quit', ' SigQuit '])('stop.signal: %j is QUIT', (signal) => {
  expect(parseSpec(app({ stop: { signal } })).roles.web.stop.signal).toBe('QUIT');
});

test.each([
  [{ stop: { signal: 'SIGKILL' } }, 'not "SIGKILL". To kill at once, set stop.grace to 0s.'],
  [{ stop: { signal: 3 } }, "Give the signal's name"],
  [{ stop: { signal: 'QUIT; reboot' } }, 'must be one of TERM, INT, QUIT, HUP, USR1, USR2, WINCH'],
  [{ stop_signal: 'QUIT' }, 'Move it under "stop", as "signal".'],
  [{ env: { HERDWICK_MEMORY_MB: 1 } }, 'Herdwick sets this variable.'],
  [{ env: { HERDWICK_VCORES: 1 } }, 'Herdwick sets this variable.'],
])('refuses %j', (role, words) => {
  expect(message(app(role))).toContain(words);
});
