// The ways in which PostgreSQL can mislead a client, each on a real primary and its standby.
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { hostsOf } from '../../../lib/store/backends/postgres/url.ts';
import { NO_ITEM, where } from '../../../lib/store/conditions.ts';
import { BARRIER, Outage } from '../../../lib/store/table.ts';
import { POSTGRES, startPostgres, storeUrl } from '../../support/postgres.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { postgresAt } from '../backends.ts';
import { range } from '../steps.ts';
import { cancelWaits, holdsRow, row, soon, waiting } from './postgres-pair.ts';

describeWith([POSTGRES], 'PostgreSQL', () => {
  let pair, primary, standby;
  beforeAll(async () => void ({ primary, standby } = pair = await startPostgres()));
  afterAll(() => pair?.close());

  /** A back end that has just written, and whose standby has gone silent since. */
  async function stalled(options?) {
    const backend = postgresAt(pair.url, options);
    await soon(() => backend.put(row('before')));
    standby.pause();
    onTestFinished(() => standby.resume());
    return backend;
  }

  test("the database's collation does not order the keys", async () => {
    const sks = ['app#1', 'app-b#1', '~log#1', BARRIER];
    const collated = `select string_agg(sk, ' ' order by sk) from unnest('{${sks}}'::text[]) as sk`;
    expect(await primary.sql(collated)).not.toBe(sks.join(' '));
    const backend = postgresAt(pair.url);
    for (const sk of sks.toReversed()) await soon(() => backend.put({ pk: 'order', sk }));
    expect((await backend.page('order', '')).items.map(({ sk }) => sk)).toEqual(sks);
  });

  test('a page ends by its bytes, and `keys` goes past a page', async () => {
    const backend = postgresAt(pair.url, { table: 'pages', timeoutMs: 60_000 });
    const data = new Uint8Array(350 * 1024);
    for (const sk of range(5)) await backend.put({ pk: 'large', sk, data });
    expect(await backend.page('large', '')).toMatchObject({ next: '2', items: { length: 3 } });
    await primary.sql(
      "insert into pages select 'small', n::text::bytea, '' from generate_series(1, 1995) as n",
    );
    const keys = new Set();
    for await (const { pk, sk } of backend.keys()) keys.add(`${pk} ${sk}`);
    expect(keys.size).toBe(2000);
  });

  test("a stalled standby fails a put by our deadline, whatever the role's defaults", async () => {
    await primary.sql('alter role herdwick set synchronous_commit = off');
    onTestFinished(() => primary.sql('alter role herdwick reset all'));
    const backend = await stalled();
    await expect(backend.put(row('stalled'), NO_ITEM)).rejects.toThrow(Outage);
    // It has outlasted statement_timeout, and has not been cancelled.
    expect([await waiting(primary), await holdsRow(primary, 'stalled')]).toEqual([1, false]);
    await expect(backend.get(row('stalled'))).rejects.toThrow(/synchronous standby/);

    standby.resume();
    expect(await soon(() => backend.put(row('stalled'), NO_ITEM))).toMatchObject({
      written: false,
    });
    await expect.poll(() => holdsRow(standby, 'stalled')).toBe(true);
  });

  test('a put whose wait is cancelled is not acknowledged, and no call shows its row', async () => {
    await primary.sql('alter role herdwick set client_min_messages = error');
    onTestFinished(() => primary.sql('alter role herdwick reset all'));
    const backend = await stalled({ timeoutMs: 60_000 });
    const put = backend.put({ ...row('alone'), n: 1 }, NO_ITEM).catch((error) => error);
    await expect.poll(() => waiting(primary)).toBe(1);
    await cancelWaits(primary);
    expect(await put).toMatchObject({ what: expect.stringMatching(/synchronous standby/) });
    expect(await holdsRow(primary, 'alone')).toBe(true);

    const other = postgresAt(pair.url);
    const outcomes = await Promise.allSettled([
      other.get(row('alone')),
      other.page('p', ''),
      other.keys().next(),
      other.put(row('alone'), NO_ITEM),
      other.update(row('alone'), { add: { n: 1 } }, NO_ITEM),
      other.delete(row('alone'), where('n', '=', 2)),
    ]);
    expect(outcomes.map(({ reason }) => reason instanceof Outage)).not.toContain(false);

    standby.resume();
    expect(await soon(() => other.get(row('alone')))).toMatchObject({ n: 1 });
  });

  test('nor does a read that comes right after a confirmed write, and the others cost no write', async () => {
    const backend = postgresAt(pair.url);
    const lastWrite = () => primary.sql("select xmin from herdwick where pk = ''");
    const rival = new pg.Client(hostsOf(pair.url)[0]);
    await rival.connect();
    onTestFinished(() => rival.end());
    await rival.query('set synchronous_commit = local');

    // A busy machine can let the lease run out between a put and a get.
    const readsFreely = async () => {
      const before = await lastWrite();
      await backend.put(row('before'));
      await backend.get(row('before'));
      return (await lastWrite()) === before;
    };
    await expect.poll(readsFreely).toBe(true);

    await backend.put(row('before'));
    standby.pause();
    onTestFinished(() => standby.resume());
    await rival.query("delete from herdwick where sk = 'before'");
    await expect(backend.get(row('before'))).rejects.toThrow(Outage);
  });

  test('a standby is never read, wherever it stands in the list', async () => {
    await standby.sql('select pg_wal_replay_pause()');
    onTestFinished(() => standby.sql('select pg_wal_replay_resume()'));
    const backend = postgresAt(storeUrl(standby, primary));
    await soon(() => backend.put(row('fresh')));
    expect(await backend.get(row('fresh'))).toEqual(row('fresh'));
    expect(await holdsRow(standby, 'fresh')).toBe(false);
    await expect(postgresAt(storeUrl(standby)).get(row('fresh'))).rejects.toThrow(/is a standby/);
  });

  test('a primary that is deposed, and still runs, shows nothing stale and is left', async () => {
    const [stuck, backend] = [postgresAt(storeUrl(primary)), postgresAt(pair.url)];
    for (const each of [stuck, backend]) await soon(() => each.put({ ...row('moved'), n: 1 }));
    expect(await backend.risk()).toBeUndefined();
    await standby.promote();
    await soon(() => postgresAt(storeUrl(standby)).put({ ...row('moved'), n: 2 }));

    await expect(stuck.get(row('moved'))).rejects.toThrow(Outage);
    expect(await soon(() => backend.get(row('moved')))).toMatchObject({ n: 2 });
    expect(await backend.risk()).toMatch(/not synchronous/);
  });
});
