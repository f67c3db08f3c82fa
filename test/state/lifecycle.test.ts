import { expect, test } from 'vitest';
import { restart } from '../../lib/state/actions/restart.ts';
import { etagOf, revise } from '../../lib/state/actions/revise.ts';
import { flex } from '../../lib/state/actions/sizes.ts';
import type { Draft } from '../../lib/state/model/draft.ts';
import { KEPT_REVISIONS } from '../../lib/state/model/limits.ts';
import { rehearse } from '../../lib/state/steps/decide.ts';
import { destroy } from '../../lib/state/steps/lifecycle.ts';
import { app, HOUR, MINUTE, SECOND, specOf } from './world.ts';

test('a stop gives the grace, and turns into a kill when overdue', () => {
  const w = app({ web: { instances: 2 } });
  w.run('web-0', 'a');
  expect(w.stop()).toEqual(['cancel web-1', 'release web-0/1']);
  expect(w.advance(40 * SECOND - 1)).toEqual([]);
  expect(w.advance(1)).toEqual(['release web-0/1']);
  expect(w.sent('release').map((release) => release.graceMs)).toEqual([30_000, 0]);
  expect(w.end('web-0', 137)).toEqual(['finish killed']);
  expect(w.status.diagnostics).toContain('outlasted their grace');
});

test('a stop does not cut short the grace of a container that was already leaving', () => {
  const w = app({ web: { stop: { grace: '1s' } }, db: { stop: { grace: '10m' } } }).runAll();
  w.flex({ db: 0 });
  w.stop();
  expect(w.advance(10 * MINUTE)).toEqual([]);
  expect(w.advance(MINUTE)).toContain('release db-0/1');
});

test('a kill hurries a stop, but does not hide a failure', () => {
  const stopped = app({ web: {} }).runAll();
  stopped.stop();
  expect(stopped.kill()).toEqual(['release web-0/1']);
  expect(stopped.end('web-0', 137)).toEqual(['finish killed']);

  const failed = app({ web: { instances: 2, restart: 'never' } }).runAll();
  failed.end('web-0');
  failed.kill();
  expect(failed.story).toContain('It was killed.');
  expect(failed.end('web-1', 137)).toEqual(['finish failed']);
});

test('a stop ends even if a host never answers, and releases a late grant', () => {
  const w = app({ web: { instances: 2 } });
  w.run('web-0', 'a');
  w.stop();
  w.hosts('a', { usable: false });
  expect(w.advance(5 * MINUTE)).toContain('finish killed');
  expect(w.grant('web-1', 'b')).toEqual(['release web-1/1']);
});

test('a worker that ignores SIGTERM never overlaps its successor', () => {
  const w = app({ web: { stop: { grace: '5s' } } });
  w.run('web-0', 'a');
  w.restart({ instance: 'web-0' });
  expect(w.sent('release')).toMatchObject([{ graceMs: 5000 }]);
  expect([w.advance(HOUR), w.waits()]).toEqual([[], ['releasing']]);
  expect(w.end('web-0', 137)).toEqual(['request web-0 on a']);
  expect(w.role().failed).toBe(0);
});

test('a restart takes a role or the app, and spares work that has succeeded', () => {
  const w = app({ web: {}, job: { instances: 2, restart: 'never' } }).runAll();
  w.end('job-0', 0);
  expect(w.restart({ role: 'web', move: true })).toEqual(['release web-0/1']);
  expect(w.end('web-0', 143)).toEqual(['request web-0 on host-of-job-0,host-of-job-1']);
  expect(w.restart()).toEqual(['release job-1/1']);
  expect(w.restart({ instance: 'job-0' })).toEqual(['request job-0 on host-of-job-0']);
  expect(() => w.restart({ role: 'web', instance: 'web-0' })).toThrow(/not both/);
  w.stop();
  expect(() => w.restart()).toThrow(/nothing to restart/);
});

test('an ended app saves changes, and starts from them alone (YARN-9719)', () => {
  const w = app({ web: {} });
  expect(() => w.start()).toThrow(/Stop it/);
  expect(() => w.apply({ web: {} }, { cluster: 'other' })).toThrow(/another cluster/);
  w.stop();
  expect(w.apply({ web: { command: 'new' } }, { cluster: 'other' })).toEqual([]);
  expect(w.flex({ web: 2 })).toEqual([]);
  expect(w.start()).toEqual(['request web-0', 'request web-1']);
  expect(w.status).toMatchObject({ run: 'run2', state: 'pending', cluster: 'other', revision: 2 });
});

test('destroy needs an ended app, and works once', () => {
  const w = app({ web: {} });
  const etag = etagOf(w.state);
  expect(() => w.order(destroy)).toThrow(/Stop it/);
  w.stop();
  w.commit((draft) => ({ result: destroy(draft) }));
  expect(() => w.order(destroy)).toThrow(/no app/);
  w.elapse(2 * HOUR);
  expect([...w.state.dump()]).toEqual([]);
  expect(w.apply({ web: {} })).toEqual(['request web-0']);
  expect(etagOf(w.state)).not.toBe(etag);
});

test.each([
  ['KILLED', 'killed'],
  ['expired', 'failed'],
])('when the RM ends the app as %s, it is %s at once', (state, outcome) => {
  const w = app({ web: { instances: 2 } });
  w.run('web-0', 'a');
  expect(w.send({ type: 'rm-ended', state, message: 'by admin' })).toEqual([]);
  expect(w.status).toMatchObject({ state: outcome, roles: { web: { running: 0, failed: 0 } } });
  expect(w.status.diagnostics).toContain('by admin');
  expect([...w.state.rows('markers')].map(([kind]) => kind)).toEqual(['app']);
});

test('lifetime stops the run, and counts from each start', () => {
  const w = app({ web: {} }, { lifetime: '1h' });
  expect(w.advance(HOUR)).toEqual(['cancel web-0', 'finish stopped']);
  w.start();
  expect(w.advance(HOUR - 1)).toEqual([]);
});

test('startTimeout fails a run that never came up, and says what it waited for', () => {
  const w = app({ web: { instances: 2 } }, { startTimeout: '10m' });
  w.run('web-0', 'a');
  expect(w.advance(10 * MINUTE)).toEqual(['cancel web-1', 'release web-0/1']);
  expect(w.status.diagnostics).toMatch(/startTimeout of 10m: 1 of 2 are ready.*find room/);
});

test('startTimeout asks only that each first role was up once', () => {
  const w = app({ web: {} }, { startTimeout: '10m' }).runAll();
  w.advance(SECOND);
  w.apply({ web: { instances: 2 }, db: {} }, { startTimeout: '10m' });
  w.advance(HOUR);
  expect(w.status.state).toBe('running');
});

test('health fails a role that stays under its share (SLIDER-1246)', () => {
  const w = app({ web: { instances: 3, health: { minPercent: 65, for: '3s', after: 0 } } });
  w.runAll().flex({ web: 4 });
  expect(w.advance(MINUTE)).toEqual([]);
  w.flex({ web: 5 });
  expect(w.advance(2999)).toEqual([]);
  expect(w.waits()).toContain('health');
  w.advance(1);
  expect(w.status.diagnostics).toContain('health.minPercent of 65%');
});

test('health waits for `after`, and a recovery resets its clock', () => {
  const w = app({ web: { health: { for: '1m', after: '10m' } } });
  w.advance(11 * MINUTE - 1);
  w.runAll().end('web-0');
  w.advance(MINUTE - 1);
  expect(w.status.state).toBe('running');
  expect(w.advance(1)).toContain('finish failed');
});

test('health starts its clock when a restart takes the role down', () => {
  const w = app({ web: { health: { for: '1m', after: 0 }, ready: { command: 'x' } } }).runAll();
  w.report('web-0', 'ready');
  // With no review of its own, as the last commit of a restart that took several.
  w.commit((draft) => ({ result: restart(draft, {}) }));
  expect(w.role().waits[0]).toMatchObject({ kind: 'health', until: w.now + MINUTE });
});

test('a changed spec is a revision, which the next container runs', () => {
  const w = app({ web: {} }).runAll();
  const plan = w.revise({ web: { command: 'new' } });
  expect(plan.changes).toEqual([{ key: 'roles.web.command', from: 'run', to: 'new' }]);
  w.end('web-0', 143);
  expect(w.runAll().instance('web-0')?.revision).toBe(2);
  expect([w.sent('launch')[1]?.command, w.role().outdated]).toEqual(['new', 0]);
});

test('an open launch keeps the revision that it was made under', () => {
  const w = app({ web: {} });
  w.grant('web-0', 'a');
  for (let i = 1; i <= KEPT_REVISIONS; i++) w.apply({ web: { stop: { grace: `${i}s` } } });
  expect(w.call([], { after: null }).commands).toMatchObject([{ graceMs: 30_000 }]);
  w.report('web-0', 'started');
  expect(w.state.size('specs')).toBe(KEPT_REVISIONS);
});

test('the same spec, a dry run and a failed If-Match commit nothing', () => {
  const w = app({ web: {} });
  const { state } = w;
  expect(w.revise({ web: {} }, {}, [etagOf(state)!]).action).toBe('none');
  expect(() => w.revise({ db: {} }, {}, ['"0-0"'])).toThrow(/If-Match/);
  const dry = rehearse(state, revise({ spec: specOf({ db: {} }), run: 'x' }), w.now);
  expect(dry.result.effects).toEqual(['Role web drains.', 'Role db is added, with 1 instance.']);
  w.flex({ web: 1 });
  expect(w.state).toBe(state);
  w.check();
});

test('an idempotency key makes +N safe to repeat (SLIDER-469)', () => {
  const w = app({ web: {} });
  const grow = (draft: Draft) => flex(draft, { roles: { web: '+2' }, remove: [] });
  const receipt = w.order(grow, { key: 'k', fingerprint: 'grow' });
  expect(w.order(grow, { key: 'k', fingerprint: 'grow' })).toEqual(receipt);
  expect(receipt).toMatchObject({ version: w.state.version, roles: { web: { desired: 3 } } });
  expect(() => w.order(grow, { key: 'k', fingerprint: 'other' })).toThrow(/different request/);
});
