// Steps too big for one commit. The world checks the size of each commit.
import { expect, test } from 'vitest';
import { MAX_RANKS, MAX_REGISTRY_ENTRIES } from '../../lib/protocol/registry.ts';
import { MAX_EVENTS } from '../../lib/protocol/rm.ts';
import { MAX_FAILURE_LIMIT } from '../../lib/spec/schema/limits.ts';
import {
  KEPT_ENDED,
  KEPT_HOST_USES,
  KEPT_UNRELEASED,
  MAX_ANSWERS_BYTES,
  MAX_HOSTS,
} from '../../lib/state/model/limits.ts';
import { readyEndpoints } from '../../lib/state/views/rm-replies.ts';
import { app, MINUTE, type World } from './world.ts';

const large = { large: true };

function sendAll(w: World, events: object[]) {
  for (let i = 0; i < events.length; i += MAX_EVENTS) w.send(...events.slice(i, i + MAX_EVENTS));
}

function runAll(w: World, hostOf: (i: number) => string) {
  const grants = [...w.requests.values()].map(({ instance, hosts }, i) =>
    w.allocation(instance, hosts[0] ?? hostOf(i)),
  );
  sendAll(w, grants);
  sendAll(
    w,
    grants.map(({ container }) => ({ type: 'started', container })),
  );
}

function endAll(w: World) {
  const ids = w.instances.flatMap(({ container }) => container ?? []);
  sendAll(
    w,
    ids.map((container) => ({ type: 'completed', container, exitCode: 143 })),
  );
}

test('50,000 instances go up, stop, start and go down', () => {
  const w = app({ web: { instances: 50_000 } }, {}, large);
  runAll(w, (i) => `h${i % 12_000}`);
  expect(w.status).toMatchObject({ settled: true, roles: { web: { running: 50_000 } } });
  expect(w.stop()).toHaveLength(50_000);
  expect(w.advance(MINUTE)).toHaveLength(50_000);
  endAll(w);
  expect(w.status.state).toBe('killed');
  expect(w.state.size('containers')).toBe(KEPT_ENDED);
  expect(w.state.size('hostUses')).toBe(KEPT_HOST_USES);
  expect(w.start()).toHaveLength(50_000);
  expect(w.request('web-49999').hosts).toEqual(['h1999']);
  w.flex({ web: 0 });
  expect([w.requests.size, w.names]).toEqual([0, []]);
});

test('a restart, an empty inventory, a lost host and a drain each span commits', () => {
  const w = app({ web: { instances: 3000, update: { batch: 3000 } } }, {}, large);
  runAll(w, () => 'a');
  expect(w.restart()).toHaveLength(3000);
  endAll(w);
  runAll(w, () => 'a');
  expect(w.send({ type: 'inventory', asOf: w.cursor, containers: [] })).toHaveLength(3000);
  runAll(w, () => 'a');
  w.hosts('a', { usable: false });
  w.advance(5 * MINUTE);
  expect(w.role()).toMatchObject({ lost: 6000, requested: 3000 });
  w.apply({ db: {} });
  expect([Object.keys(w.status.roles), w.requests.size]).toEqual([['db'], 1]);
});

test('a spread role grows over 3,000 hosts, one to a host', () => {
  const w = app({ web: { instances: 10, placement: { spread: true } } }, {}, large);
  w.hosts(Array.from({ length: 3000 }, (_, i) => `h${i}`).join(' '));
  w.flex({ web: 3000 });
  w.check();
  runAll(w, () => 'unused');
  expect(new Set(w.instances.map(({ host }) => host)).size).toBe(3000);
  expect(w.status).toMatchObject({ settled: true, surplus: 0 });
});

test('at the limit on hosts, only one that has gone makes way', () => {
  const w = app({ web: {} }, {}, large);
  w.hosts(Array.from({ length: MAX_HOSTS + 1 }, (_, i) => `h${i}`).join(' '));
  expect(w.rejected).toHaveLength(1);
  w.hosts('h0', { usable: false });
  w.hosts('new');
  expect([w.rejected, w.state.size('hosts')]).toEqual([[], MAX_HOSTS]);
});

test('failures, and releases that the RM never answers, are kept only to their bounds', () => {
  const w = app({ web: { instances: KEPT_UNRELEASED + 100 } }, {}, large);
  const grants = w.names.map((name) => w.allocation(name, 'a'));
  sendAll(w, grants);
  const failures = grants.map(({ container }) => ({ type: 'start-failed', container }));
  sendAll(w, failures);
  expect(w.role().failed).toBe(grants.length);
  expect(w.state.size('containers')).toBe(KEPT_UNRELEASED);
  expect(w.state.size('failures')).toBe(MAX_FAILURE_LIMIT + 1);
});

test('10,000 instances answer messages, within the bounds on answers', () => {
  const w = app({ web: { instances: 10_000 } }, {}, large);
  runAll(w, (i) => `h${i % 100}`);
  const answerAll = (message: string, result: unknown) =>
    sendAll(
      w,
      w.instances.map(({ container }) => ({ type: 'answered', message, container, result })),
    );

  const small = w.say();
  expect([small.pending, w.send().length]).toEqual([10_000, 10_000]);
  answerAll(small.id, 'ok');
  expect(w.message(small.id)).toMatchObject({ pending: 0, succeeded: 10_000 });

  const heavy = w.say();
  answerAll(heavy.id, 'x'.repeat(4000));
  const { succeeded, failed, next } = w.message(heavy.id);
  expect([succeeded + failed, succeeded > 3000, next]).toEqual([10_000, true, expect.any(String)]);
  expect(w.state.bytesIn('answers')).toBeLessThan(MAX_ANSWERS_BYTES * 1.01);
  w.check();

  const unanswered = Array.from({ length: 10 }, () => w.say().id);
  expect(() => w.say({ instance: 'web-0' })).toThrow(/100000 instances in all/);
  expect(() => w.message(heavy.id)).toThrow(/no message/);
  w.elapse(MINUTE);
  expect(unanswered.map((id) => w.message(id).failed)).toEqual(Array(10).fill(10_000));
});

test('ready endpoints come in pages', () => {
  const w = app({ web: { instances: 2500 } }, {}, large);
  runAll(w, () => 'a');
  const pages: string[][] = [];
  for (let after: string | undefined = ''; after !== undefined;) {
    const page = readyEndpoints(w.state, { app: 'shop', run: 'run1', after });
    pages.push(page.endpoints.map(({ instance }) => instance));
    after = page.next;
  }
  expect([pages.map((page) => page.length), new Set(pages.flat()).size]).toEqual([
    [1000, 1000, 500],
    2500,
  ]);
});

test('ranks are kept up to their bound', () => {
  const w = app({ web: {} }, {}, large);
  const events = Array.from({ length: MAX_RANKS / MAX_REGISTRY_ENTRIES + 1 }, (_, page) => ({
    type: 'registry',
    ranks: Array.from({ length: MAX_REGISTRY_ENTRIES }, (_, i) => ({
      rank: page * MAX_REGISTRY_ENTRIES + i,
      live: true,
    })),
  }));
  w.send(...events);
  expect([w.rejected.length, w.status.ranks.live]).toEqual([1, MAX_RANKS]);
});
