import { expect, test } from 'vitest';
import { MAX_GROUPS } from '../../lib/protocol/registry.ts';
import { listRanks } from '../../lib/state/views/registry.ts';
import { readyEndpoints } from '../../lib/state/views/rm-replies.ts';
import { app, MINUTE, type World } from './world.ts';

const news = (fields: object) => ({ type: 'registry', ...fields });
const group = (name: string, live: number, finished = 0, crashed = 0) =>
  news({ groups: [{ group: name, live, finished, crashed }] });
const ranks = (w: World) => [...listRanks(w.state, {})].map(([, rank]) => rank);
const emptyings = (w: World) => w.history.filter((r) => r.kind === 'group').map((r) => r.text);

test('status follows ranks and groups, and shows none live once the run is final', () => {
  const w = app({ web: {} });
  expect([w.status.ranks, w.status.groups]).toEqual([{ registered: 0, live: 0 }, {}]);
  const tenth = { rank: 10, live: true, instance: 'web-0', address: 'a:1', pid: 7 };
  w.send(news({ ranks: [tenth, { rank: 2, live: true }] }), group('servers', 2, 1));
  w.send(news({ ranks: [{ rank: 2, live: false }] }));
  expect(ranks(w)).toEqual([{ rank: 2, live: false }, tenth]);
  expect(w.status.ranks).toEqual({ registered: 2, live: 1 });
  expect(w.status.groups).toEqual({ servers: { live: 2, finished: 1, crashed: 0 } });

  w.stop();
  expect(ranks(w).map((rank) => rank.live)).toEqual([false, false]);
  expect(w.status).toMatchObject({ ranks: { live: 0 }, groups: { servers: { live: 0 } } });
  w.start();
  expect([ranks(w), w.status.groups]).toEqual([[], {}]);
});

test('a reset forgets what came before it, and writes nothing if there was nothing', () => {
  const w = app({ web: {} }).runAll();
  const { version } = w.state;
  w.send(news({ reset: true }));
  expect(w.state.version).toBe(version);
  w.send(news({ ranks: [{ rank: 0, live: true }] }), group('old', 1));
  w.send(news({ reset: true, ranks: [{ rank: 1, live: true }] }));
  expect([ranks(w), w.status.groups]).toEqual([[{ rank: 1, live: true }], {}]);
});

test('history tells once of each emptying, through repeats and a new sidecar', () => {
  const w = app({ web: {} });
  w.send(group('g', 0), group('g', 1, 1));
  expect(emptyings(w)).toEqual([]);
  for (const reset of [false, false, true]) {
    w.send(news({ reset }), group('g', 1, 1), group('g', 0, 1, 1));
  }
  w.send(group('g', 0, 2, 1));
  expect(emptyings(w)).toEqual([
    'Group g has no live member: 1 finished, 1 crashed.',
    'Group g has no live member: 2 finished, 1 crashed.',
  ]);
});

test('a group may have any name', () => {
  const w = app({ web: {} });
  w.send(group('__proto__', 0, 1), group('constructor', 0, 1));
  expect(Object.keys(JSON.parse(JSON.stringify(w.status.groups)))).toEqual([
    '__proto__',
    'constructor',
  ]);
  expect(emptyings(w)).toHaveLength(2);
});

test('groups are bounded, even across resets, and known ones still change', () => {
  const w = app({ web: {} });
  w.send(...Array.from({ length: MAX_GROUPS + 1 }, (_, i) => group(`g${i}`, 0, 1)), group('g0', 5));
  expect(w.rejected).toEqual([{ index: MAX_GROUPS, reason: expect.stringMatching(/1000 groups/) }]);
  expect(w.status.groups.g0?.live).toBe(5);
  w.send(news({ reset: true }), group('a', 0, 1), group('a', 0, 1));
  expect([w.state.size('emptied'), emptyings(w).length]).toEqual([MAX_GROUPS, MAX_GROUPS + 1]);
});

test.each<[string, (w: World) => string[]]>([
  ['a flex', (w) => w.flex({ web: 0 })],
  ['a restart', (w) => w.restart()],
  ['a dropped role', (w) => w.apply({ db: {} })],
  ['a stop', (w) => w.stop()],
  ['a lost host', (w) => [...w.hosts('a', { usable: false }), ...w.advance(5 * MINUTE)]],
])('an endpoint that goes through %s has a release to announce it', (_, happen) => {
  const w = app({ web: {} });
  const ready = () => readyEndpoints(w.state, { app: 'shop', run: 'run1' }).endpoints;
  w.run('web-0', 'a');
  expect(ready()).toHaveLength(1);
  expect(happen(w)).toContain('release web-0/1');
  expect(ready()).toEqual([]);
});
