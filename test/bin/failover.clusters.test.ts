// Sidecars on the local driver. yarn/failover.full.test.ts holds the same faults on YARN.
import { expect, it } from 'vitest';
import { describeWith } from '../support/prerequisite.ts';
import { ZOOKEEPER } from '../support/zookeeper.ts';
import { Fleet, SharedZooKeeper } from './fleet.ts';
import { lines, SIGN_IN } from './workers.ts';
import { sleepers } from './yarn/site.ts';

const TELLER = `echo "$HERDWICK_WORKER_TOKEN" >> tokens; ${SIGN_IN}; exec sleep 600`;

/** Calls one sidecar as the first worker. */
const asWorker = (url: string) => (path: string, body?: object) =>
  fetch(`${url}/v1/${path}`, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${lines('tokens')[0]}` },
    body: JSON.stringify(body),
  });

describeWith(ZOOKEEPER, 'an active and a standby sidecar', () => {
  const shared = new SharedZooKeeper();

  it('hand the containers, their endpoints and an open message over', async () => {
    const fleet = await Fleet.open(shared);
    const first = await fleet.add('active');
    const second = await fleet.add('standby');
    const app = await fleet.herdwick.start(sleepers(1, { command: TELLER, ports: ['http'] }));
    await fleet.settles(1);
    const published = () => fleet.list(`app/${app.run}/endpoints`);
    await expect.poll(published).toHaveLength(1);
    const active = await fleet.get('_sidecars/active');
    expect(await fleet.get(`app/${app.run}/live`)).toEqual({ url: active.url, epoch: 1 });

    const queue = await fleet.list('_sidecars/queue');
    const urls = await Promise.all(
      queue.map(async (node) => (await fleet.get(`_sidecars/queue/${node}`)).url),
    );
    const standby = asWorker(urls.find((url) => url !== active.url));
    const delivery = app.send('save', { to: 'disk' });
    const { messages } = await (await standby('messages?waitMs=25000')).json();
    expect(messages).toMatchObject([{ name: 'save', options: { to: 'disk' } }]);
    expect((await standby('progress', { units: 7, busyMs: 1 })).status).toBe(204);
    await expect.poll(() => app.instances()).toMatchObject([{ progress: { units: 7 } }]);

    first.child.kill('SIGKILL');
    await first.ended;
    expect((await standby('messages')).status).toBe(503);
    await fleet.becomes(second, 'active');
    await expect.poll(async () => (await standby('messages')).json()).toEqual({ messages });
    expect((await standby(`messages/${messages[0].id}`, { result: 'saved' })).status).toBe(204);
    expect((await delivery).answers).toMatchObject([{ state: 'succeeded', result: 'saved' }]);
    await expect.poll(() => fleet.get(`app/${app.run}/live`)).toMatchObject({ epoch: 2 });

    const nested = (levels: number) => JSON.parse('['.repeat(levels) + ']'.repeat(levels));
    for (const [result, state] of [
      [nested(29), 'succeeded'],
      [nested(30), 'failed'],
      [JSON.parse('{"__proto__": "\\ud800"}'), 'succeeded'],
    ]) {
      const odd = app.send('odd');
      const [{ id }] = (await (await standby('messages?waitMs=25000')).json()).messages;
      expect((await standby(`messages/${id}`, { result })).status).toBe(204);
      expect((await odd).answers).toMatchObject([{ state }]);
    }

    await app.flex({ web: 3 });
    await expect.poll(published).toHaveLength(3);
    await app.flex({ web: 2 });
    await fleet.settles(2, 3);
    await expect.poll(published).toHaveLength(2);
    expect(await app.stop()).toMatchObject({ state: 'stopped' });
    await expect.poll(() => fleet.list()).toEqual(['_sidecars']);
  });
});
