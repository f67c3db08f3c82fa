import { expect, test } from 'vitest';
import { parseSpec } from '../../lib/spec/schema/parse.ts';
import { expandRole, type Reference, referencesOf } from '../../lib/spec/schema/references.ts';
import { app, refusal } from './helpers.ts';

const db = { command: 'db', ports: ['sql'] };
const resolve = ({ role, index, port }: Reference): string =>
  `$&<${role} ${index ?? 'all'} ${port}>`;

test('lists each reference once, from the merged env and the command', () => {
  const web = { command: ['x', '${db.sql}', '${db-9.sql}'], env: { A: '${db-9.sql}', B: '' } };
  const spec = parseSpec({ ...app(web, { db }), env: { B: '${db-1.sql}', C: '${db-0.sql}' } });
  expect(referencesOf(spec, 'web')).toStrictEqual([
    { role: 'db', index: 0, port: 'sql' },
    { role: 'db', index: 9, port: 'sql' },
    { role: 'db', port: 'sql' },
  ]);
});

test('in env, $${ is a literal ${ and other variables stay', () => {
  const spec = parseSpec(app({ env: { A: '${db-0.sql} $${db.sql} $${a.b} ${HOME} $$' } }, { db }));
  expect(expandRole(spec, 'web', resolve).env).toEqual({
    A: '$&<db 0 sql> ${db.sql} ${a.b} ${HOME} $$',
  });
});

test('in a command, all but real ports stays byte for byte', () => {
  const rest = '${process.env.X} ${db.length} ${constructor.name} $$ $${x}';
  const spec = parseSpec(app({ command: `\${db.sql} ${rest}` }, { db }));
  expect(expandRole(spec, 'web', resolve).command).toBe(`$&<db all sql> ${rest}`);
});

test.each([
  ['${bd-0.sql}', 'there is no role "bd". Did you mean "db"?'],
  ['${db.slq}', 'role "db" has no port "slq". Did you mean "sql"?'],
  ['${db-100000.sql}', 'the index must be below 100000'],
])('refuses %s in env', (A, expected) => {
  expect(refusal(() => parseSpec(app({ env: { A } }, { db }))).message).toContain(expected);
});
