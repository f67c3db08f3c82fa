// Time limits that run out while no sidecar can see or act, and timers under a clock that steps.
import { describe, expect, test } from 'vitest';
import {
  HOST_LOST_AFTER_MS,
  PEER_PATIENCE_MS,
  STOP_OVERDUE_MS,
} from '../../lib/state/model/limits.ts';
import { app, MINUTE, SECOND, type World } from './world.ts';

const ready = { command: 'true' };

/** An app with more timers of `ready.restartAfter` running than one commit can change. */
function manyUnready() {
  const web = { instances: 600, ready: { ...ready, restartAfter: '1m' } };
  const w = app({ web }, {}, { large: true });
  const grants = [...w.requests.values()].map(({ instance }) => w.allocation(instance, 'a'));
  w.send(...grants);
  w.send(...grants.map(({ container }) => ({ type: 'started', container })));
  return w;
}

/** Each starts a limit, and gives the app, the limit's length, and the words or the test of its end. */
const LIMITS = {
  'update.timeout'() {
    const web = {
      stop: { grace: '3s', drain: '2s' },
      update: { timeout: '1m', onFailure: 'rollback' },
    };
    const w = app({ web }).runAll();
    w.advance(MINUTE);
    w.apply({ web: { ...web, command: 'new' } });
    return [w, 65 * SECOND, 'within the update.timeout'];
  },
  health() {
    const w = app({ web: { health: { minPercent: 100, for: '1m', after: '1s' } } }).runAll();
    w.advance(MINUTE);
    w.end('web-0', 'preempted');
    return [w, MINUTE, 'stayed under its health.minPercent'];
  },
  startTimeout: () => [app({ web: {}, db: {} }, { startTimeout: '1m' }), MINUTE, 'startTimeout'],
  'gang.timeout'() {
    const w = app({ web: { instances: 2 } }, { gang: { timeout: '1m' } });
    w.grant('web-0', 'a');
    return [w, MINUTE, 'at its timeout'];
  },
  'ready.restartAfter'() {
    const w = app({ web: { ready: { ...ready, restartAfter: '1m' } } }).runAll();
    return [w, MINUTE, 'ready.restartAfter'];
  },
  'placement.escalateAfter'() {
    const w = app({ web: { placement: { escalateAfter: '1m' } } }).runAll();
    w.end('web-0', 'preempted');
    return [w, MINUTE + 1, 'gave none in'];
  },
  'the wait for an unusable host'() {
    const w = app({ web: {} }).runAll();
    w.hosts('host-of-web-0', { usable: false });
    return [w, HOST_LOST_AFTER_MS, 'has been unusable for'];
  },
  'the wait for a peer'() {
    const w = app({ db: { ports: ['sql'] }, web: { env: { DB: '${db-0.sql}' } } });
    w.run('db-0', 'a', { ports: { sql: 1 } });
    w.end('db-0', 'preempted');
    w.grant('web-0', 'b');
    return [w, PEER_PATIENCE_MS, () => w.state.must('containers', 'web-0/1').launch !== undefined];
  },
  'the grace of a stop'() {
    const w = app({ web: { stop: { grace: '1m' } } }).runAll();
    w.stop();
    return [w, MINUTE + STOP_OVERDUE_MS, 'outlasted their grace'];
  },
};

function begin(name: string) {
  const [w, spanMs, end] = LIMITS[name]();
  return { w, spanMs, isOver: typeof end === 'string' ? () => w.story.includes(end) : end };
}

test.each(Object.keys(LIMITS))('%s waits out an outage, and then has its whole time', (name) => {
  const { w, spanMs, isOver } = begin(name);
  w.blindUntil = () => w.now + 5 * SECOND;
  w.elapse(3 * MINUTE + 7 * SECOND);
  const backAt = w.now;
  w.blindUntil = () => backAt;
  w.elapse(spanMs - 1);
  expect(isOver()).toBe(false);
  w.elapse(5 * SECOND + 1);
  expect(isOver()).toBe(true);
});

test.each(Object.keys(LIMITS))('%s is no longer for an outage that was over before it', (name) => {
  const { w, spanMs, isOver } = begin(name);
  const backAt = w.now - 1;
  w.blindUntil = () => backAt;
  w.elapse(spanMs - 1);
  expect(isOver()).toBe(false);
  w.elapse(1);
  expect(isOver()).toBe(true);
});

test('a lifetime runs on', () => {
  const w = app({ web: {} }, { lifetime: '1m', startTimeout: '1m' });
  w.blindUntil = () => w.now + 5 * SECOND;
  w.elapse(MINUTE);
  expect(w.story).toContain('Its lifetime of 1m is over');
});

test('more limits than one commit holds are all renewed', () => {
  const w = manyUnready();
  const { version } = w.state;
  w.blindUntil = () => w.now + 5 * SECOND;
  expect(w.advance(MINUTE)).toEqual([]);
  expect(w.state.version).toBeGreaterThan(version + 1);
});

const DAY = 24 * 60 * MINUTE;

describe.each([
  ['back', [-DAY]],
  ['forward', [DAY]],
  ['forward and back', [DAY, -DAY]],
  ['back and forward', [-DAY, DAY]],
])('after a step of the clock %s', (_, steps) => {
  function expectOnTime(w: World, spanMs: number, isOver: () => boolean) {
    for (const ms of steps) w.stepClock(ms);
    w.elapse(spanMs - 2 * SECOND);
    expect(isOver()).toBe(false);
    w.elapse(4 * SECOND);
    expect(isOver()).toBe(true);
  }

  test.each(Object.keys(LIMITS))('%s has its time', (name) => {
    const { w, spanMs, isOver } = begin(name);
    expectOnTime(w, spanMs, isOver);
  });

  test('a message has its time', () => {
    const w = app({ web: {} }).runAll();
    const { id } = w.say();
    expectOnTime(w, MINUTE, () => w.message(id).pending === 0);
  });

  test('update.minReady has its time', () => {
    const web = { instances: 2, update: { minReady: '1m' } };
    const w = app({ web }).runAll();
    w.apply({ web: { ...web, command: 'new' } });
    const released = () => [...w.state.rows('containers')].filter(([, each]) => each.release);
    w.end(released()[0][1].instance, 0);
    w.runAll();
    const before = released().length;
    expectOnTime(w, MINUTE, () => released().length > before);
  });
});

test('more timers than one commit holds are all put back', () => {
  const w = manyUnready();
  const { version } = w.state;
  w.stepClock(-DAY);
  expect(w.state.version).toBeGreaterThan(version + 1);
  const times = [...w.state.rows('containers')].map(([, { restartAt }]) => restartAt);
  expect(new Set(times)).toEqual(new Set([w.now + MINUTE]));
});
