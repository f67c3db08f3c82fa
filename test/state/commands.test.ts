import { expect, test } from 'vitest';
import { flex } from '../../lib/state/actions/sizes.ts';
import * as limits from '../../lib/state/model/limits.ts';
import { needsRm } from '../../lib/state/views/commands.ts';
import { app, brief, nameless, World } from './world.ts';

const large = { large: true };
const many = <T>(length: number, make: (i: number) => T) =>
  Array.from({ length }, (_, i) => make(i));
const open = (w: World) => w.call([], { after: null }).commands.map(brief);
const resize = (w: World, web: number) => w.order((d) => flex(d, { roles: { web }, remove: [] }));

test('each command stays open until it is answered', () => {
  const w = app({ web: {} });
  expect(open(w)).toEqual(['request web-0']);
  w.grant('web-0', 'a');
  expect(open(w)).toEqual(['launch web-0/1']);
  w.report('web-0', 'started');
  expect(open(w)).toEqual([]);
  w.stop();
  expect(open(w)).toEqual(['release web-0/1']);
  w.end('web-0', 143);
  expect(open(w)).toEqual(['finish stopped']);
  w.send({ type: 'rm-ended', state: 'FINISHED' });
  expect([open(w), w.status.state]).toEqual([[], 'stopped']);
});

test('a lost reply is given again for the same cursor', () => {
  const w = app({ web: {} });
  const grant = w.allocation('web-0', 'a');
  const reply = w.call([grant]);
  expect(w.call([grant])).toEqual(reply);
  expect(reply).toMatchObject({ reset: false, commands: [{ type: 'launch' }] });
});

test.each([null, 'nonsense', '999', '0'])('the cursor %s gets a reset', (after) => {
  const w = app({ web: { instances: 2 } });
  w.flex({ web: 1 });
  const reply = w.call([], { after });
  expect(reply).toMatchObject({ reset: true, more: false });
  expect(reply.commands.map(brief)).toEqual(['request web-0']);
});

test('a poll names the app until its cancel has been taken', () => {
  const w = app({ web: { instances: 2 } });
  w.run('web-0', 'a');
  expect([needsRm(w.state), needsRm(w.state, w.cursor)]).toEqual([true, false]);
  resize(w, 1);
  expect(needsRm(w.state, w.cursor)).toBe(true);
  expect([w.send(), w.send()]).toEqual([['cancel web-1'], []]);
  expect([needsRm(w.state), w.state.get('markers', 'commands')]).toEqual([false, undefined]);
});

test('pages miss nothing that changes between them', () => {
  const w = app({ web: { instances: 0 } }, {}, large);
  resize(w, 1500);
  const first = w.call([], { after: null });
  expect([first.reset, first.more, first.commands.length]).toEqual([true, true, 1000]);
  resize(w, 999);
  const second = w.call([], { after: first.cursor });
  expect([second.reset, second.more]).toEqual([false, false]);
  expect(second.commands.map(brief).sort()).toEqual(
    many(501, (i) => `cancel web-${999 + i}`).sort(),
  );
});

test('a page of large launches is cut by size', () => {
  const w = app({ web: { instances: 40, env: { BIG: 'x'.repeat(50_000) } } }, {}, large);
  const reply = w.call(many(40, (i) => nameless(`c${i}`, 'a')));
  expect(reply.more).toBe(true);
  expect(JSON.stringify(reply).length).toBeLessThan(1.1 * limits.PAGE_CHARS);
  expect(w.send()).toHaveLength(40);
});

test('an RM that has missed a forgotten cancel gets a reset', () => {
  const w = app({ web: { instances: limits.KEPT_CANCELS + 2 } }, {}, large);
  resize(w, 1);
  expect(w.state.size('cancels')).toBe(limits.KEPT_CANCELS);
  expect(w.call([]).reset).toBe(true);
  expect(w.send()).toEqual(['request web-0']);
  expect(w.call([]).reset).toBe(false);
});

test('released and unknown containers are forgotten in time', () => {
  const w = app({ web: { instances: 0 } }, {}, large);
  const ids = many(limits.KEPT_ENDED + 100, (i) => `c${i}`);
  w.send(...ids.map((id) => nameless(id, 'a')));
  w.send(...[...ids, 'unknown'].map((container) => ({ type: 'completed', container })));
  expect(w.state.size('containers')).toBe(limits.KEPT_ENDED);
  expect(w.status).toMatchObject({ surplus: ids.length, unknownCompleted: 1 });
});

test('only the newest idempotency keys are kept', () => {
  const w = app({ web: {} }, {}, large);
  for (let i = 0; i <= limits.KEPT_KEYS; i++) w.order(() => {}, { key: `k${i}`, fingerprint: '' });
  expect([w.state.size('keys'), w.state.get('keys', 'k0')]).toEqual([limits.KEPT_KEYS, undefined]);
});

test("a long message keeps its end, and a dropped role's failures go with it", () => {
  const w = app({ web: {}, db: {} }).runAll();
  w.end('db-0', 1, { message: `${'x'.repeat(500_000)}the cause` });
  expect(w.role('db').lastFailure).toMatch(/….{1991}the cause$/);
  w.apply({ web: {} });
  const tables = ['failures', 'lastFailures', 'strikes'] as const;
  expect(tables.map((table) => w.state.size(table))).toEqual([0, 0, 0]);
});
