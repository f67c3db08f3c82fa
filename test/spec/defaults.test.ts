// The keys whose meaning depends on others: `after`, and variables that name themselves.
import { expect, test } from 'vitest';
import { formatSpec, parseSpec } from '../../lib/spec/schema/parse.ts';
import { expandRole } from '../../lib/spec/schema/references.ts';

const job = { command: 'migrate', restart: 'never' };
const shop = (web: object, rest = {}) =>
  parseSpec({
    name: 'shop',
    roles: { job, db: { command: 'db', ports: ['sql'] }, web: { command: 'web', ...web } },
    ...rest,
  });

test.each([
  [['job', 'db'], { job: 'succeeded', db: 'ready' }, ['job', 'db']],
  ['job', { job: 'succeeded' }, ['job']],
  [{ job: 'Succeeded' }, { job: 'succeeded' }, ['job']],
  [{ job: 'ready' }, { job: 'ready' }, { job: 'ready' }],
])('after: %j means %j, and is written back as %j', (after, meaning, written) => {
  const spec = shop({ after });
  expect([spec.roles.web.after, formatSpec(spec).roles.web.after]).toEqual([meaning, written]);
});

test.each([
  [{ after: { db: 'succeeded' } }, 'roles.web.after.db: can never be met: db has restart: always'],
  [{ after: { job: 'done' } }, 'roles.web.after.job: must be one of ready, succeeded'],
  [{ after: { jbo: 'ready' } }, 'there is no role "jbo". Did you mean "job"?'],
  [{ onChange: 'reload' }, 'must be one of restart, ignore'],
  [{ env: { PATH: '/x:${PATH:-/bin}' } }, 'can extend what it inherits only as $PATH or ${PATH}'],
])('%j is refused', (web, words) => expect(() => shop(web)).toThrow(words));

test.each([
  [{}, '/x:$PATH', ['/x:', '']],
  [{}, '${PATH}:${db-0.sql}', ['', ':peer']],
  [{}, '$PATHS:$${PATH}:$HOME', undefined],
  [{ PATH: '/app:$PATH' }, '/role:${PATH}x', ['/role:/app:', 'x']],
  [{ PATH: '/app' }, '/role:$PATH', undefined],
])("under the app's %j, PATH: %s is inherited between %j", (env, PATH, pieces) => {
  const { extend } = expandRole(shop({ env: { PATH } }, { env }), 'web', () => 'peer');
  expect(extend?.PATH).toEqual(pieces);
});

test("a role's variable extends the app's value", () => {
  const spec = shop({ env: { PATH: '/role:$PATH' } }, { env: { PATH: '/app' } });
  expect(expandRole(spec, 'web', () => '').env.PATH).toBe('/role:/app');
});
