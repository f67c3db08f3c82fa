import { expect, test } from 'vitest';
import { Draft } from '../../lib/state/model/draft.ts';
import { KEPT_RUNS } from '../../lib/state/model/limits.ts';
import { withOwnVersion } from '../../lib/state/model/step.ts';
import { decide } from '../../lib/state/steps/decide.ts';
import { kill, start, stop } from '../../lib/state/steps/lifecycle.ts';
import { order } from '../../lib/state/steps/order.ts';
import { runsOf } from '../../lib/state/views/status.ts';
import { app, MINUTE } from './world.ts';

test('ended runs keep their outcome and their share of the versions, up to a bound', () => {
  const w = app({ web: {} });
  w.send({ type: 'rm-ended', state: 'failed', message: 'No such queue.' });
  const { endedAt, diagnostics, version } = w.status;
  w.start();
  expect(runsOf(w.state)).toMatchObject([
    { run: 'run2', state: 'pending', firstVersion: version + 1 },
    { run: 'run1', state: 'failed', diagnostics, endedAt, firstVersion: 1, lastVersion: version },
  ]);
  for (let i = 0; i < KEPT_RUNS; i++) {
    w.stop();
    w.start();
  }
  const runs = runsOf(w.state).map(({ run }) => run);
  expect([runs.length, runs[0], runs.at(-1)]).toEqual([KEPT_RUNS + 1, 'run22', 'run2']);
});

test('a run does not begin in the commit that ends the last', () => {
  const w = app({ web: {} });
  const draft = new Draft(w.state, w.now);
  decide(draft, order('shop', kill));
  const outcome = decide(draft, withOwnVersion(order('shop', (d) => start(d, 'run2'))));
  expect(draft.app).toMatchObject({ run: 'run1', state: 'killed' });
  w.kill();
  expect('rest' in outcome && w.commit(outcome.rest)).toMatchObject({ run: 'run2' });
});

test('an order for another run is refused, unless its key has an answer', () => {
  const w = app({ web: {} });
  const terms = { run: 'run1', once: { key: 'k', fingerprint: 'stop' } };
  const receipt = w.commit(order('shop', stop, terms));
  w.start();
  expect(w.commit(order('shop', stop, terms))).toEqual(receipt);
  expect(() => w.commit(order('shop', stop, { run: 'run1' }))).toThrow(/is run2, not run1/);
  expect(w.status.state).toBe('pending');
});

test.each([
  ['KILLED', 'killed'],
  ['FAILED', 'failed'],
  ['expired', 'failed'],
])('a stop that finds the app %s by its RM ends as %s, with the cause', (state, outcome) => {
  const w = app({ web: {} }).runAll();
  w.stop();
  w.send({ type: 'rm-ended', state, message: 'by admin' });
  expect(w.status.state).toBe(outcome);
  expect(w.status.diagnostics).toMatch(/told to stop.*by admin/);
});

test("neither the RM's word nor an overdue stop changes an outcome that stands", () => {
  const failed = app({ web: { instances: 2, restart: 'never' } }).runAll();
  failed.end('web-0');
  expect(failed.advance(MINUTE)).toEqual(['release web-1/1']);
  failed.send({ type: 'rm-ended', state: 'killed' });
  const stopped = app({ web: {} });
  stopped.stop();
  const { diagnostics } = stopped.status;
  stopped.send({ type: 'rm-ended', state: 'killed' });
  expect(failed.status.state).toBe('failed');
  expect(stopped.status).toMatchObject({ state: 'stopped', diagnostics });
});
