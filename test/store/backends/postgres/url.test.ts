import pg from 'pg';
import { expect, test } from 'vitest';
import { hostsOf } from '../../../../lib/store/backends/postgres/url.ts';

test('each host of a URL gets the same login, database and options', () => {
  const hosts = hostsOf('postgresql://me:p%40s%2Fs, w:rd@a,b:6543,[::1]:7/db?application_name=x');
  expect(hosts.map(({ name }) => name)).toEqual(['a:5432', 'b:6543', '[::1]:7']);
  const clients = hosts.map(({ connectionString }) => new pg.Client({ connectionString }));
  const shared = { user: 'me', password: 'p@s/s, w:rd', database: 'db' };
  expect(clients).toMatchObject([
    { ...shared, host: 'a', port: 5432 },
    { ...shared, host: 'b', port: 6543 },
    { ...shared, host: '::1', port: 7 },
  ]);
});

test.each(['postgres:///db?host=/run/pg', 'postgres://me@%2Frun%2Fpg/db'])(
  '%s names the folder of a socket',
  (url) => expect(new pg.Client(hostsOf(url)[0]).host).toBe('/run/pg'),
);

test.each([
  'mysql://me:secret@a/db',
  'secret',
  'postgres://me:secret@/db',
  'postgres://me:secret@a,/db',
  'postgres://me:secret@a:99999/db',
  'postgres://me:x@secret@a/db',
  'postgres://secret:12/34@a/db',
  'postgres://secret:12?34@a/db',
  'postgres://me:secret#@a/db',
  'postgres://me:secret%@a/db',
  'postgres://me:secret@a/db?sslmode=prefer',
  'postgres://me:secret@a/db?sslmode=verify-full&sslrootcert=/nonexistent/secret',
])('%s is refused, and not quoted', (url) => {
  expect(() => hostsOf(url)).toThrow(/^(?!.*secret).*HERDWICK_STORE/);
});
