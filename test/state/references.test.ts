// Addresses outlive containers, and references follow them when they do change.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { conditionOf, isSteady } from '../../lib/protocol/condition.ts';
import { commandsAfter } from '../../lib/state/views/commands.ts';
import { figuresOf } from '../../lib/state/views/figures.ts';
import { grant, launched, READY, running, settle, up } from './stage.ts';
import { app, HOUR, SECOND, type World } from './world.ts';

const shop = (proxy = {}, instances = 4) => ({
  web: { instances, ports: ['http'] },
  proxy: { instances: 2, ready: READY, env: { WEB: '${web.http}' }, ...proxy },
});

const addresses = (w: World, role = 'web') =>
  w.instances
    .filter((each) => each.role === role && each.state !== 'releasing')
    .map(({ host, ports }) => `${host}:${ports.http}`);

/** The instance is killed, and comes back on other ports. */
function readdress(w: World, name: string) {
  w.end(name, 'preempted');
  return [...grant(w, name, { forgetful: true }), ...w.report(name, 'ready')];
}

test('an instance asks for its last ports, in later runs too, but not after one was taken', () => {
  const w = running({ web: { ports: ['http'] } });
  const { ports } = w.instance('web-0');
  w.stop();
  w.end('web-0', 143);
  w.start();
  expect(w.request('web-0').lastPorts).toEqual(ports);
  grant(w, 'web-0');
  w.end('web-0', 'port-taken');
  expect(w.request('web-0').lastPorts).toBeUndefined();
});

test('an address is not gone while its instance is merely down, and no record is kept of that', () => {
  const w = running(shop({ onChange: 'restart' }));
  for (const name of ['web-0', 'web-1', 'web-2']) w.end(name, 137);
  expect(w.advance(HOUR).filter((command) => command.includes('proxy'))).toEqual([]);
  up(w);
  expect([w.status.settled, w.role('proxy').references]).toEqual([true, undefined]);
  expect(w.state.size('pastAddresses')).toBe(0);
});

test('one address gone in four clears settled, shows everywhere, and restarts nothing', () => {
  const w = running(shop());
  readdress(w, 'web-1');
  expect(w.advance(HOUR)).toEqual([]);
  expect(w.role('proxy').references).toMatchObject({ stale: 2, gone: 2, restarting: 0 });
  expect(w.role('proxy').why).toContain(
    'proxy-0 and 1 more were given a list for ${web.http} in which 1 of 4',
  );
  expect(figuresOf(w.state, w.now).roles[1]).toMatchObject({ stale: 2, gone: 2 });
  expect([w.status.settled, conditionOf(w.status), isSteady(w.status)]).toEqual([
    false,
    'degraded',
    true,
  ]);
  expect(w.story).toMatch(/web-1 is now at host-of-web-1:\d+ \(http\), and was at/);
});

test('at half, a service restarts a batch at a time, once the changes have settled', () => {
  const w = running(shop());
  readdress(w, 'web-0');
  readdress(w, 'web-1');
  expect([w.advance(600), isSteady(w.status)]).toEqual([[], false]);
  readdress(w, 'web-2');
  expect(w.advance(999)).toEqual([]);
  expect(w.advance(1)).toEqual(['release proxy-0/1']);
  w.end('proxy-0', 143);
  grant(w, 'proxy-0');
  w.report('proxy-0', 'started');
  expect(w.advance(HOUR)).toEqual([]);
  expect(w.report('proxy-0', 'ready')).toEqual(['release proxy-1/1']);
  settle(w, 2);
  expect(launched(w, 'proxy-1').env.WEB).toBe(addresses(w).join());
  expect([w.status.settled, w.state.size('handouts'), w.state.size('pastAddresses')]).toEqual([
    true,
    1,
    0,
  ]);
});

test('a list that has grown shows in status, and only onChange: restart acts on it', () => {
  for (const onChange of [undefined, 'ignore', 'restart']) {
    const w = running(shop({ onChange }));
    w.flex({ web: 5 });
    up(w);
    expect([w.status.settled, w.role('proxy').references?.stale]).toEqual([true, 2]);
    expect(w.advance(SECOND)).toEqual(onChange === 'restart' ? ['release proxy-0/1'] : []);
  }
});

test.each([{ onChange: 'ignore' }, { restart: 'on-failure' }])(
  '%j never restarts, and is not settled',
  (proxy) => {
    const w = running(shop(proxy, 1));
    readdress(w, 'web-0');
    expect([w.advance(HOUR), w.status.settled]).toEqual([[], false]);
  },
);

test('a removed address is gone until its instance is back with it', () => {
  const w = running(shop());
  w.flex({ web: 3 });
  w.end('web-3', 143);
  expect(w.status.settled).toBe(false);
  w.flex({ web: 4 });
  up(w);
  expect([w.status.settled, w.role('proxy').references]).toEqual([true, undefined]);
});

test.each([
  ['a list that is empty', shop({}, 1), 'it has others to give'],
  [
    'an instance that was removed',
    shop({ env: { WEB: '${web-0.http}' } }, 1),
    '${web-0.http} cannot be filled in',
  ],
])('nothing is restarted for %s', (_, roles, words) => {
  const w = running(roles);
  w.flex({ web: 0 });
  w.end('web-0', 143);
  expect(w.advance(HOUR)).toEqual([]);
  expect(w.role('proxy').why).toContain(words);
});

test('a container that was adopted, and so has no record, is never restarted', () => {
  const w = app(shop({ instances: 1 }, 1));
  const { type, ...entry } = w.allocation('proxy-0', 'a');
  w.send({ type: 'inventory', containers: [{ ...entry, started: true }] });
  up(w);
  readdress(w, 'web-0');
  expect([w.advance(HOUR), w.role('proxy').references]).toEqual([[], undefined]);
});

test('a launch says what was recorded, however late it is fetched', () => {
  const w = app(shop({ instances: 1 }, 2));
  for (const name of ['web-0', 'web-1', 'proxy-0']) grant(w, name);
  const given = launched(w, 'proxy-0').env.WEB;
  readdress(w, 'web-0');
  w.flex({ web: 1 }, ['web-1']);
  const again = commandsAfter(w.state, undefined).commands.find((c) => c.instance === 'proxy-0');
  expect(again.env.WEB).toBe(given);
});

test("a service's launch waits a moment for a peer that is down, and a job's until it is back", () => {
  for (const [restart, then] of [
    ['always', ['launch proxy-0/2']],
    ['on-failure', []],
  ] as const) {
    const w = running(shop({ restart }, 2));
    const given = addresses(w).join();
    for (const name of ['web-0', 'proxy-0']) w.end(name, 137);
    expect(grant(w, 'proxy-0')).toEqual([]);
    expect(w.advance(3 * SECOND)).toEqual(then);
    expect(launched(w, 'proxy-0').env.WEB).toBe(given);
  }
});

test('references give a stable name, and HERDWICK_ADDRESS the address to bind to', () => {
  const w = app(shop({ instances: 1 }, 1));
  grant(w, 'web-0', { address: '10.0.0.1', stableName: 'web-0.shop' });
  up(w);
  expect(launched(w, 'proxy-0').env.WEB).toMatch(/^web-0\.shop:\d+$/);
  w.end('web-0', 'preempted');
  grant(w, 'web-0', { address: '10.0.0.2', stableName: 'web-0.shop' });
  expect(launched(w, 'web-0').env.HERDWICK_ADDRESS).toBe('10.0.0.2');
  expect(w.role('proxy').references).toBeUndefined();
});

const peer = (reference: string, instances = 1) => ({
  ...{ instances, ports: ['http'], env: { PEER: reference }, onChange: 'restart' },
  placement: { policy: 'anywhere' },
});
const CIRCLES = [
  [{ web: peer('${web.http}', 3) }],
  [{ web: peer('${api-0.http}'), api: peer('${web-0.http}') }],
  [{ web: peer('${api.http}', 2), api: peer('${db.http}', 2), db: peer('${web.http}', 2) }],
];

test.each(CIRCLES)('a circle of references comes to agree when ports are kept: %#', (roles) => {
  const w = running(roles);
  readdress(w, 'web-0');
  settle(w, 10);
  expect(w.status.settled).toBe(true);
});

test.each(CIRCLES)('and gives up, saying so, when every restart brings new ports: %#', (roles) => {
  const w = running(roles);
  readdress(w, 'web-0');
  settle(w, 30, { forgetful: true });
  const { length } = w.sent('release');
  settle(w, 10, { forgetful: true });
  expect([w.sent('release').length, w.status.settled, w.status.degraded]).toEqual([
    length,
    false,
    false,
  ]);
  expect(
    Object.values(w.status.roles)
      .map(({ why }) => why)
      .join(),
  ).toContain('Restarts are given up');
});

test('status counts exactly the containers whose launch differs from the present addresses', () => {
  const move = fc.tuple(fc.constantFrom('flex', 'readdress', 'return', 'proxy'), fc.nat(4));
  const play = (moves: [string, number][]) => {
    const env = { WEB: '${web.http}', FIRST: '${web-0.http}' };
    const w = running(shop({ instances: 3, onChange: 'ignore', env }, 3));
    const seen = new Map<string, string>();
    for (const [kind, n] of moves) {
      const name = kind === 'proxy' ? `proxy-${n % 3}` : `web-${n}`;
      if (kind === 'flex') w.flex({ web: n + 1 });
      else if (w.instance(name)) w.end(name, 'preempted');
      settle(w, 1, { forgetful: kind === 'readdress' });
      const present = addresses(w);
      for (const at of [0, 1, 2]) seen.set(`proxy-${at}`, launched(w, `proxy-${at}`).env.WEB);
      const given = [...seen.values()];
      const { stale = 0, gone = 0 } = w.role('proxy').references ?? {};
      expect({ stale, gone }).toEqual({
        stale: given.filter((list) => list !== present.join()).length,
        gone: given.filter((list) => list.split(',').some((one) => !present.includes(one))).length,
      });
    }
    w.stop();
    expect([w.state.size('handouts'), w.state.size('pastAddresses')]).toEqual([0, 0]);
  };
  fc.assert(fc.property(fc.array(move, { maxLength: 16, size: 'max' }), play), {
    seed: 1,
    numRuns: 15,
  });
});
