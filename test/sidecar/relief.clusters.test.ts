// Sidecars that lose the RM or the functions, with real functions and a real ZooKeeper. Each has lines of
// its own that can go silent, and a fast clock. test/bin/yarn/relief.full.test.ts has real YARN.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { systemClock } from '../../lib/base/clock.ts';
import { RM_CHECK_MS } from '../../lib/protocol/driver.ts';
import { Signer } from '../../lib/protocol/signing.ts';
import { RECOVERY_MS } from '../../lib/sidecar/failover/relief.ts';
import { startSidecar } from '../../lib/sidecar/sidecar.ts';
import { Fleet, SharedZooKeeper } from '../bin/fleet.ts';
import { box } from '../bin/workers.ts';
import { SECRET } from '../support/bin.ts';
import { describeWith } from '../support/prerequisite.ts';
import { startLine } from '../support/silent-line.ts';
import { ZOOKEEPER } from '../support/zookeeper.ts';

const SPEED = 8;
const clock = { ...systemClock, after: (ms, call) => systemClock.after(ms / SPEED, call) };

/** A run that is granted nothing. */
const IDLE_RUN = {
  execute() {},
  retainRequests() {},
  reportInventory() {},
  stored() {},
  detach() {},
};

/** The functions keep real time, so their long polls are made short. */
async function briefFetch(request: Request): Promise<Response> {
  const call = await request.json();
  const body = JSON.stringify({ ...call, ...(call.waitMs && { waitMs: 200 }) });
  const signature = await new Signer(SECRET).sign('msg_test', body, Date.now());
  const headers = { ...Object.fromEntries(request.headers), ...signature };
  return fetch(request.url, { method: 'POST', headers, body, signal: request.signal });
}

/** Resolves once it is active or stands by. Any server will do for its RM, as it runs nothing. */
async function addSidecar(fleet: Fleet, name: string) {
  const [rm, functions] = await Promise.all([1, 2].map(() => startLine(fleet.server.url)));
  const reach = async (): Promise<void> => {
    const signal = AbortSignal.timeout((2 * RM_CHECK_MS) / SPEED);
    await (await fetch(`http://${rm.address}/`, { signal })).text();
  };
  const each = { rm, functions, log: [], hiddenFault: false, checks: 0 };
  const checkRm = async () => {
    if (each.hiddenFault) throw new Error('Hidden.');
    await reach();
    each.checks++;
  };
  const sidecar = await startSidecar({
    // As on Kubernetes, where a driver has to list the pods before it can say what it inherits.
    openDriver: async () => {
      await reach().catch(() => Promise.reject(new Error('Cannot list.')));
      return {
        attach: () => IDLE_RUN,
        ...{ checkRm, inherited: () => [], unattached: async () => [], async close() {} },
      };
    },
    tryRm: reach,
    ...{ cluster: 'default', url: `http://${functions.address}`, secret: SECRET, clock },
    ...{ dir: `${box.dir}/${name}`, fetch: briefFetch, log: (line) => each.log.push(line) },
    zookeeper: { connect: fleet.zookeeper.connect + fleet.chroot, timeoutMs: 10_000, driver: 'a' },
  });
  onTestFinished(async () => {
    await sidecar.close();
    for (const line of [rm, functions]) line.close();
    // One that had taken its relief for a fight of two ZooKeepers would have ended by itself.
    await sidecar.done;
  });
  await says(each, /now active|Standing by/);
  return Object.assign(each, { close: sidecar.close });
}

const says = ({ log }, words: RegExp) => expect.poll(() => log.join('\n')).toMatch(words);

/** The epochs with which each has been active. */
const termsOf = (...sidecars) =>
  sidecars.map(({ log }) => log.flatMap((line) => /with epoch (\d+)/.exec(line)?.[1] ?? []).join());

describeWith(ZOOKEEPER, 'an active sidecar that cannot work', () => {
  const shared = new SharedZooKeeper();

  it('gives way to a standby that has both the RM and the functions, and to no other', async () => {
    const fleet = await Fleet.open(shared);
    const a = await addSidecar(fleet, 'a');
    const [b, c] = [await addSidecar(fleet, 'b'), await addSidecar(fleet, 'c')];
    b.functions.cut();
    a.rm.cut();
    await says(c, /cannot reach the RM, and this one takes over[^]*now active/);
    await says(a, /stands by/);

    // Of the two that are now able, only one takes an epoch.
    for (const line of [a.rm, b.functions]) line.mend();
    c.functions.cut();
    await says(c, /stands by/);
    await expect.poll(() => termsOf(a, b, c).join(' ')).toMatch(/^(1,3 |1 3) 2$/);
    await expect.poll(() => fleet.list('_sidecars')).toEqual(['active', 'queue']);
    expect(await fleet.get('_sidecars/active')).toMatchObject({ epoch: 3 });
  });

  it('stays while all have lost the RM, and when all get it back', async () => {
    const fleet = await Fleet.open(shared);
    const [a, b] = [await addSidecar(fleet, 'a'), await addSidecar(fleet, 'b')];
    const { client } = fleet.server;
    await client.apply({ name: 'app', roles: { web: { command: 'true', instances: 0 } } });
    const stale = async () => (await client.status('app')).stale;
    for (const { rm } of [a, b]) rm.cut();
    await says(b, /cannot reach the RM. This one cannot take over/);
    expect(await fleet.get('_sidecars/ailing')).toEqual({ epoch: 1, lacks: ['the RM'] });
    await expect.poll(stale).toContain('cannot reach');
    for (const { rm } of [a, b]) rm.mend();
    await says(a, /The RM answers again/);
    await expect.poll(() => fleet.get('_sidecars/ailing')).toBeUndefined();
    await expect.poll(stale).toBeUndefined();
    // The standby's next decision is due by then, and leaves no trace if it is right.
    await sleep((1.2 * RECOVERY_MS) / SPEED);
    expect(termsOf(a, b)).toEqual(['1', '']);
  });

  it('stays if it is elected while the RM is away, and then goes on or gives way', async () => {
    const fleet = await Fleet.open(shared);
    const [a, b] = [await addSidecar(fleet, 'a'), await addSidecar(fleet, 'b')];
    const { client } = fleet.server;
    await client.apply({ name: 'app', roles: { web: { command: 'true', instances: 0 } } });
    const stale = async () => (await client.status('app')).stale;
    b.rm.cut();
    await a.close();
    await says(b, /The RM is out of reach. Cannot list/);
    await expect.poll(stale).toContain('Cannot list');
    b.rm.mend();
    await says(b, /answers again[^]*now active/);
    await expect.poll(() => fleet.get('_sidecars/ailing')).toBeUndefined();
    await expect.poll(stale).toBeUndefined();

    const [c, d] = [await addSidecar(fleet, 'c'), await addSidecar(fleet, 'd')];
    c.rm.cut();
    await b.close();
    await says(d, /this one takes over[^]*now active/);
    await says(c, /Cannot list[^]*(stands|Standing) by/);
    expect(termsOf(b, c, d)).toEqual(['2', '', '4']);
  });

  it('stops taking turns over a fault that no standby can see, but tries again later', async () => {
    const fleet = await Fleet.open(shared);
    const [a, b] = [await addSidecar(fleet, 'a'), await addSidecar(fleet, 'b')];
    // The first term is thus a useful one, which does not count against it.
    await expect.poll(() => a.checks).toBeGreaterThan(0);
    a.hiddenFault = b.hiddenFault = true;
    await says(b, /stays a standby for 2 minutes, as it has done no better/);
    expect(termsOf(a, b)).toEqual(['1,3,5', '2,4']);
    b.hiddenFault = false;
    await says(b, /active, with epoch 6/);
    await expect.poll(() => fleet.get('_sidecars/ailing')).toBeUndefined();
  });

  it('gives way each time, though its link is back as soon as it has', async () => {
    const fleet = await Fleet.open(shared);
    const pair = [await addSidecar(fleet, 'a'), await addSidecar(fleet, 'b')];
    for (let epoch = 2; epoch <= 5; epoch++) {
      const [active, standby] = epoch % 2 ? pair.toReversed() : pair;
      const { checks } = active;
      await expect.poll(() => active.checks).toBeGreaterThan(checks);
      active.rm.cut();
      await says(standby, new RegExp(`active, with epoch ${epoch}`));
      active.rm.mend();
    }
    expect(pair.flatMap(({ log }) => log).join()).not.toContain('no better');
  });
});
