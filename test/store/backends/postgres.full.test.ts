// Failovers and outages of PostgreSQL, each on a primary and a standby of its own.
import { chownSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CONNECTIONS } from '../../../lib/store/backends/postgres/primary.ts';
import { NO_ITEM } from '../../../lib/store/conditions.ts';
import { WentBack } from '../../../lib/store/log/lineage.ts';
import { Outage } from '../../../lib/store/table.ts';
import { Authority } from '../../clusters/authority.ts';
import { POSTGRES, storeUrl } from '../../support/postgres.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { postgresAt } from '../backends.ts';
import { create, enter, range } from '../steps.ts';
import { World } from '../world.ts';
import { holdsRow, ownPair, row, soon, waiting } from './postgres-pair.ts';

describeWith([POSTGRES, { name: 'openssl', probe: ['openssl', 'version'] }], 'PostgreSQL', () => {
  test.each(['kill', 'pause'])(
    'no acknowledged put is lost to a %s, there and back',
    async (fault) => {
      const pair = await ownPair();
      const backend = postgresAt(pair.url);
      const acknowledged = [];
      let [next, writing] = [0, true];
      const writers = range(4).map(async () => {
        while (writing) {
          const sk = String(next++);
          await soon(() => backend.put(row(sk), NO_ITEM));
          acknowledged.push(sk);
        }
      });
      const goesOn = async () => {
        const before = acknowledged.length;
        await expect.poll(() => acknowledged.length).toBeGreaterThan(before + 50);
      };
      for (const [from, to] of [
        [pair.primary, pair.standby],
        [pair.standby, pair.primary],
      ]) {
        await goesOn();
        await from[fault]();
        await to.promote();
        await goesOn();
        await from.follow(to);
        await to.requireStandby();
      }
      writing = false;
      await Promise.all(writers);
      const stored = new Set();
      for await (const { sk } of backend.keys()) stored.add(sk);
      expect(acknowledged.filter((sk) => !stored.has(sk))).toEqual([]);
    },
  );

  test('a row that a restart has made visible on the primary alone is not shown', async () => {
    const { primary, standby, url } = await ownPair();
    const backend = postgresAt(url);
    await soon(() => backend.put(row('before')));
    await standby.kill();
    await expect(backend.put(row('alone'), NO_ITEM)).rejects.toThrow(Outage);
    await primary.kill();
    await primary.start();
    expect(await holdsRow(primary, 'alone')).toBe(true);
    const read = () => backend.get(row('alone')).catch((error) => error.what);
    await expect(backend.get(row('alone'))).rejects.toThrow(Outage);
    await expect.poll(read).toMatch(/synchronous standby/);

    await primary.kill();
    await standby.start();
    await standby.promote();
    expect(await soon(() => backend.get(row('alone')))).toBeUndefined();
  });

  test("a long stall does not use up the server's connections", async () => {
    const { primary, standby, url } = await ownPair();
    const backend = postgresAt(url);
    await soon(() => backend.put(row('before')));
    standby.pause();
    for (const round of range(3)) {
      await Promise.allSettled(
        range(2 * CONNECTIONS).map((n) => backend.put(row(`${round} ${n}`))),
      );
    }
    expect(await waiting(primary)).toBeLessThanOrEqual(CONNECTIONS);
    standby.resume();
    await soon(() => backend.put(row('after')));
  });

  test('with asynchronous replication, a warm cache learns what a failover has lost', async () => {
    const { primary, standby, url } = await ownPair();
    const world = Object.assign(new World(), { backend: postgresAt(url) });
    const store = world.store();
    await soon(() => create(store, 'shop'));
    await primary.set('synchronous_standby_names', '');
    expect(await world.backend.risk()).toMatch(/not synchronous/);
    await standby.kill();
    const { state } = await enter(store, 'lost');
    await world.settle();
    await primary.kill();
    await standby.start();
    await standby.promote();
    expect((await soon(() => store.read('shop'))).version).toBe(state.version - 1);
    expect(world.reported).toContainEqual(expect.any(WentBack));

    // The old primary would take writes, as it waits for no standby.
    await standby.kill();
    await primary.start();
    const put = () => world.backend.put(row('forked')).catch((error) => error.what);
    await expect.poll(put).toMatch(/replaced by a promotion/);
    expect(await holdsRow(primary, 'forked')).toBe(false);
  });

  test('a copy that was started as a primary beside the first gets no write', async () => {
    const { primary, standby, url } = await ownPair();
    await primary.set('synchronous_standby_names', '');
    await standby.kill();
    rmSync(join(standby.data, 'standby.signal'));
    await standby.start();
    const backend = postgresAt(url);
    const get = () => backend.get(row('split')).catch((error) => error.what);
    await expect.poll(get).toMatch(/are both primaries/);
    // One server that is listed twice is no rival of itself.
    await soon(() => postgresAt(storeUrl(primary, primary)).put(row('once')));
  });

  test('a database of its own on the other host does not stand in for the primary', async () => {
    const { primary, standby, url } = await ownPair();
    await primary.set('synchronous_standby_names', '');
    const backend = postgresAt(url);
    await soon(() => backend.put(row('before')));
    await standby.kill();
    rmSync(standby.data, { recursive: true });
    await standby.create();
    const fresh = postgresAt(url);
    const faultOf = (each) => () => each.get(row('before')).catch((error) => error.what);
    await expect.poll(faultOf(fresh)).toMatch(/are both primaries/);

    await primary.kill();
    await expect.poll(faultOf(backend)).toMatch(/is no copy of/);
    await primary.start();
    expect(await soon(() => backend.get(row('before')))).toEqual(row('before'));
  });

  test('sslmode means what it does to libpq', async () => {
    const { primary } = await ownPair();
    const get = (query) => postgresAt(`${storeUrl(primary)}?${query}`).get(row('none'));
    await expect(get('sslmode=require')).rejects.toThrow(/does not offer TLS/);

    const authority = new Authority('openssl', join(primary.dir, 'ca'));
    const serveAs = async (address) => {
      const { certFile, keyFile } = authority.server(address);
      const { uid, gid } = statSync(primary.data);
      for (const path of [join(primary.dir, 'ca'), keyFile]) chownSync(path, uid, gid);
      await primary.set('ssl_cert_file', certFile);
      await primary.set('ssl_key_file', keyFile);
      await primary.set('ssl', 'on');
    };
    const verified = `sslmode=verify-full&sslrootcert=${authority.root.certFile}`;
    await serveAs('127.0.0.1');
    await soon(() => get('sslmode=require'));
    await expect(get(verified)).rejects.toThrow(/ALTNAME/);
    await serveAs(primary.address);
    await expect(get('sslmode=verify-full')).rejects.toThrow(/VERIFY|CERT/);
    await soon(() => get(verified));
  });
});
