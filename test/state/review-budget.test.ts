// The loops that keep to a commit's budget, the work that they leave over, and a broken state.
import { assert, expect, test } from 'vitest';
import { Draft } from '../../lib/state/model/draft.ts';
import { hosts } from '../../lib/state/model/indexes.ts';
import { COMMIT_BUDGET_BYTES } from '../../lib/state/model/limits.ts';
import { State } from '../../lib/state/model/state.ts';
import { dueRows } from '../../lib/state/review/timers.ts';
import { receive } from '../../lib/state/steps/events.ts';
import { start, stop } from '../../lib/state/steps/lifecycle.ts';
import { order } from '../../lib/state/steps/order.ts';
import { app, type World } from './world.ts';

const fill = (draft: Draft) => draft.put('checkpoint', 'large', 'x'.repeat(COMMIT_BUDGET_BYTES));

/** At time 20, with hosts that are lost at 10, 20 and 30. */
function fadingHosts() {
  const draft = new Draft(State.EMPTY, 20);
  for (const [name, lostAt] of Object.entries({ a: 30, b: 20, c: 10 })) {
    draft.put('hosts', name, { usable: false, reported: true, lostAt });
  }
  return draft;
}

test('work stops when the commit fills up, and is not called done', () => {
  const draft = fadingHosts();
  const seen: number[] = [];
  expect(draft.workThrough([1, 2], (item) => seen.push(item))).toBe(true);
  expect(draft.workThrough([3, 4], (item) => seen.push(item) && fill(draft))).toBe(false);
  expect(seen).toEqual([1, 2, 3]);
});

test('every item has had its turn although the last one filled the commit', () => {
  const draft = fadingHosts();
  expect(draft.reachAll([1], () => fill(draft))).toBe(true);
  expect(draft.reachAll([2], () => expect.unreachable())).toBe(false);
});

test('due rows come earliest first, and none comes in a full commit', () => {
  const draft = fadingHosts();
  const due = () => [...dueRows(draft, hosts.fading(), (host) => host.lostAt)].map(([key]) => key);
  expect(due()).toEqual(['c', 'b']);
  fill(draft);
  expect(due()).toEqual([]);
});

test('a row with no time throws, and is not taken to be due', () => {
  const rows = dueRows(fadingHosts(), hosts.fading(), (host) => host.reportedAt);
  expect(() => [...rows]).toThrow('Broken state: "c" has no time');
});

test.each([
  ['a newer sidecar has called', 'is stale', (world: World) => world.call([], { epoch: 2 })],
  ['the run has been replaced', 'The run of shop is next', replaceRun],
])('the rest of a call that filled a commit is refused once %s', (_, refusal, meanwhile) => {
  const world = app({ web: { instances: 0 } });
  const checkpoint = ['a', 'b'].map((key) => ({ key, value: 'x'.repeat(COMMIT_BUDGET_BYTES) }));
  const step = receive({ app: 'shop', run: world.state.app.run, epoch: 1, checkpoint }, []);
  const first = world.commit((draft) => ({ result: step(draft) }));
  assert('rest' in first);

  meanwhile(world);
  expect(() => world.commit(first.rest)).toThrow(refusal);
  expect(world.state.get('checkpoint', 'b')).toBeUndefined();
});

function replaceRun(world: World) {
  world.commit(order('shop', stop));
  world.commit(order('shop', (draft) => start(draft, 'next')));
}
