import { expect, test } from 'vitest';
import { POLICIES } from '../../lib/state/model/slow/policies.ts';
import { app, HOUR, MINUTE, SECOND } from './world.ts';

const HEALTHY = 60;

/** A role whose workers are past their warm-up, each on a host of its own. */
function job(slow: object = {}, { size = 8, role = {}, rest = {} } = {}) {
  const web = { instances: size, restart: 'on-failure', slow: { mode: 'act', ...slow }, ...role };
  const w = app({ web }, rest, { large: true });
  const names = w.names;
  w.hosts([...names.map((_, n) => `h${n}`), 'spare'].join(' '));
  const startAll = (hostOf = (n: number) => `h${n}`) => {
    const open = [...w.requests.values()].map(({ instance }) => instance);
    for (const name of open) w.grant(name, hostOf(names.indexOf(name)));
    for (const name of open) w.report(name, 'started');
  };
  startAll();
  const totals = new Map<string, { units: number; busyMs: number }>();

  /** One window's reports. A worker does `units` a minute; with null it is silent. */
  const reports = (units: Record<number, number | null> = {}, fields: object = {}) =>
    names.flatMap((name, n) => {
      const container = w.id(name);
      if (units[n] === null || w.instance(name)?.state !== 'running') return [];
      const last = totals.get(container) ?? { units: 0, busyMs: 0 };
      const now = { units: last.units + (units[n] ?? HEALTHY), busyMs: last.busyMs + MINUTE };
      totals.set(container, now);
      return { type: 'progress', container, ...now, at: w.now, ...fields };
    });
  /** Returns the commands that these windows caused. */
  const windows = (count: number, units?: Record<number, number | null>, fields?: object) =>
    Array.from({ length: count }, () => [
      ...w.send(...reports(units, fields)),
      ...w.advance(MINUTE),
    ]).flat();
  const replace = (name: string, host: string) => {
    w.end(name, 143);
    w.run(name, host);
  };
  windows(3);
  return Object.assign(w, { reports, windows, replace, startAll, totals });
}

const verdict = (w: ReturnType<typeof job>) => w.role().verdicts[0];
const all = (size: number, units: number | null) =>
  Object.fromEntries(Array.from({ length: size }, (_, n) => [n, units]));

test('a worker that is slow four windows running is replaced on another host', () => {
  const w = job({}, { role: { failures: { limit: 0 } } });
  expect(w.windows(3, { 2: 30 })).toEqual([]);
  expect(w.windows(1, { 2: 30 })).toEqual(['blacklist h2', 'release web-2/1']);
  expect(verdict(w)).toMatchObject({
    ...{ instance: 'web-2', attempt: 1, host: 'h2', policy: 'throughput', action: 'replaced' },
    numbers: { rate: 0.5, median: 1, limit: 0.7, peers: 8 },
  });
  expect(w.story).toContain(
    'It does 0.5 units a busy second, 50% of the median of 1. It is replaced.',
  );
  expect(w.end('web-2', 143)).toEqual(['request web-2']);
  expect(w.grant('web-2', 'h2')).toEqual(['release web-2/2', 'request web-2']);
  expect(w.grant('web-2', 'spare')).toEqual(['blacklist', 'launch web-2/3']);
  expect(w.status.state).toBe('running');
  expect(w.role()).toMatchObject({ failed: 0, recentFailures: 0 });
});

test('with no room elsewhere, the replacement may go back in the end', () => {
  const w = job();
  w.windows(4, { 2: 30 });
  w.end('web-2', 143);
  expect(w.windows(5)).toEqual(['blacklist']);
  expect(w.grant('web-2', 'h2')).toEqual(['launch web-2/2']);
});

test.each([
  [
    'a good window between bad ones',
    (w) => [3, 1, 3].flatMap((n) => w.windows(n, { 2: n > 1 ? 10 : 60 })),
  ],
  ['a worker just above the threshold', (w) => w.windows(9, { 2: 43 })],
  ['everyone slowing down', (w) => w.windows(9, all(8, 10))],
  ['rates that differ widely anyway', (w) => w.windows(9, [30, 40, 50, 60, 60, 70, 80, 90])],
  ['a declared phase', (w) => w.windows(9, { 2: 10, 3: 0 }, { phase: 'evaluation' })],
  ['a worker that has finished', (w) => w.windows(9, { 2: 0 }, { total: 3 * HEALTHY })],
  [
    'steps that take three windows',
    (w) => [1, 2, 3, 4].flatMap(() => [...w.windows(2, { 2: 0 }), ...w.windows(1, { 2: 180 })]),
  ],
])('no verdict for %s', (_, play) => {
  const w = job();
  expect([play(w), w.role().verdicts]).toEqual([[], []]);
});

test('throughput needs four workers, and stall needs no peer', () => {
  expect(job({}, { size: 3 }).windows(9, { 0: 5 })).toEqual([]);
  const w = job({}, { size: 1 });
  expect(w.windows(4, { 0: 0 })).toEqual([]);
  expect(w.windows(1, { 0: 0 })).toContain('release web-0/1');
  expect(verdict(w)).toMatchObject({ policy: 'stall', numbers: { stillMs: 5 * MINUTE } });
});

test('warm-up is not judged', () => {
  const w = job({ warmup: '20m' });
  expect(w.windows(20, { 1: 10, 2: 0 })).toEqual([]);
  expect(w.windows(2, { 1: 10 })).toEqual(['blacklist h1', 'release web-1/1']);
});

test('observe records a verdict once, and keeps its numbers current; off records none', () => {
  const w = job({ mode: 'observe' });
  expect([...w.windows(6, { 2: 30 }), ...w.windows(1, { 2: 15 })]).toEqual([]);
  expect(w.role().verdicts).toMatchObject([{ action: 'observed', numbers: { rate: 0.25 } }]);
  expect(w.history.filter(({ kind }) => kind === 'slow')).toHaveLength(1);
  const off = job({ mode: 'off' });
  expect([off.windows(9, { 2: 0 }), off.role().verdicts]).toEqual([[], []]);
  expect(off.role().progress.reporting).toBe(8);
});

test('nothing is done while over a quarter of the role is flagged', () => {
  const w = job();
  expect(w.windows(9, { 0: 20, 1: 20, 2: 0 })).toEqual([]);
  expect(w.role().verdicts.map(({ rail }) => rail)).toEqual(Array(3).fill('widespread'));
});

test('one replacement in two windows, the slowest first', () => {
  const w = job();
  const slow = { 1: 30, 5: 10 };
  expect(w.windows(5, slow)).toEqual(['blacklist h5', 'release web-5/1']);
  expect(verdict(w)).toMatchObject({ instance: 'web-1', action: 'withheld', rail: 'cooldown' });
  expect(w.windows(1, slow)).toContain('release web-1/1');
});

test.each([1, 2, 4])('maxAttempts %i: the last attempt is never spent', (maxAttempts) => {
  const w = job({ maxAttempts });
  for (let attempt = 1; attempt < maxAttempts; attempt++) {
    expect(w.windows(8, { 2: 0 })).toContain(`release web-2/${attempt}`);
    w.replace('web-2', `new${attempt}`);
  }
  expect(w.windows(20, { 2: 0 })).toEqual([]);
  expect(verdict(w)).toMatchObject({ attempt: maxAttempts, rail: 'last-attempt' });
});

test('a replacement that is no faster is called skew, and left alone', () => {
  const w = job();
  w.windows(4, { 2: 24 });
  w.replace('web-2', 'spare');
  expect([...w.windows(9, { 2: 26 }), ...w.windows(9, { 2: 32 })]).toEqual([]);
  expect(verdict(w)).toMatchObject({ attempt: 2, rail: 'skew' });
});

test('one that has kept up may be replaced again, but only once', () => {
  const w = job();
  for (const attempt of [1, 2]) {
    expect(w.windows(4, { 2: 24 })).toContain(`release web-2/${attempt}`);
    w.replace('web-2', `new${attempt}`);
    w.windows(5);
  }
  expect(w.windows(9, { 2: 24 })).toEqual([]);
});

test.each([
  [{ total: 600 }, 'no-gain'],
  [{ total: 6000 }, undefined],
  [{ total: 900, saved: 0 }, 'no-gain'],
  [{ total: 900, saved: 300 }, undefined],
  [{}, undefined],
])('with %j, the rail on time saved gives %s', (fields, rail) => {
  const w = job();
  w.windows(4, { 2: 30 }, fields);
  expect([verdict(w).rail, verdict(w).action]).toEqual([rail, rail ? 'withheld' : 'replaced']);
});

test.each([
  ['skew', 24, []],
  ['a slow host', HEALTHY, ['blacklist h5', 'release web-5/1']],
])('a second slow worker waits to see whether the first was %s', (_, then, commands) => {
  const w = job();
  const total = { total: 9000 };
  expect(w.windows(4, { 2: 24, 5: 25 }, total)).toContain('release web-2/1');
  w.replace('web-2', 'spare');
  expect(w.windows(3, { 2: then, 5: 25 }, total)).toEqual([]);
  expect(verdict(w).why).toContain('for web-2, which a replacement has not sped up so far');
  expect(w.windows(4, { 2: then, 5: 25 }, total)).toEqual(commands);
});

test('a strict instance is restarted where it is if it hangs, and not if it is slow', () => {
  const w = job({}, { role: { placement: { policy: 'strict' } } });
  expect([w.windows(6, { 2: 30 }), verdict(w).rail]).toEqual([[], 'strict']);
  expect(w.windows(5, { 2: 0 })).toEqual(['release web-2/1']);
  expect(w.end('web-2', 143)).toEqual(['request web-2 on h2']);
});

test('a worker that goes silent while its peers are heard has stalled', () => {
  const w = job();
  expect(w.windows(4, { 2: null })).toEqual([]);
  expect(w.windows(1, { 2: null })).toContain('release web-2/1');
});

test.each([1, 2, 8])('reports that come late after an outage kill nobody (%i workers)', (size) => {
  const w = job({ stallAfter: '2m' }, { size });
  const backlog = [];
  for (let minute = 0; minute < 30; minute++) {
    // The first was held up by the outage too, and goes on once that is over.
    backlog.push(w.reports({ 0: 0 }));
    expect(w.advance(MINUTE)).toEqual([]);
  }
  for (const event of backlog.flat().slice(0, 40)) {
    expect([...w.send(event), ...w.advance(SECOND)]).toEqual([]);
  }
  expect([w.windows(6), w.role().verdicts]).toEqual([[], []]);
});

test('after an outage, those who are heard last are not taken for silent', () => {
  const w = job({}, { size: 2 });
  w.advance(HOUR);
  expect([...w.windows(2, { 1: null }), ...w.windows(6)]).toEqual([]);
});

test('a worker that counts from zero again is not slow, and repeats are no evidence', () => {
  const w = job();
  w.totals.clear();
  expect(w.windows(9)).toEqual([]);
  expect(w.instance('web-0').progress.units).toBe(9 * HEALTHY);
  const once = w.reports({ 2: 5 });
  for (let n = 0; n < 9; n++) expect([...w.send(...once), ...w.advance(MINUTE)]).toEqual([]);
});

test("angel: Angel's formula, on totals, above its floor", () => {
  const w = job({ policies: ['angel'], minUnits: 400 });
  expect(w.windows(11, { 2: 20 })).toEqual([]);
  expect(w.windows(1, { 2: 20 })).toContain('release web-2/1');
  const [cost, mean] = [(1e4 * 15 * MINUTE) / 420, (1e4 * 8 * 15 * MINUTE) / (420 + 7 * 900)];
  expect(verdict(w)).toMatchObject({ policy: 'angel', numbers: { cost, mean, units: 420 } });
});

test('a gang that stalls is restarted once, with no host blamed', () => {
  const w = job({}, { size: 4, rest: { gang: { restarts: 0 } } });
  expect(w.windows(5, all(4, 0))).toEqual(w.names.map((name) => `release ${name}/1`));
  expect(w.role().verdicts).toHaveLength(1);
  for (const name of w.names) w.end(name, 143);
  w.startAll();
  expect(w.status).toMatchObject({ state: 'running', gang: { generation: 2, restarts: 0 } });
});

test('the member that went silent answers for a stalled gang', () => {
  const w = job({}, { size: 4, rest: { gang: {} } });
  expect(w.windows(5, { ...all(4, 0), 3: null })).toContain('blacklist h3');
  expect(w.role().verdicts).toMatchObject([{ instance: 'web-3' }]);
});

test.each([2, 4])('so it does under a short stallAfter (%i members)', (size) => {
  const w = job({ stallAfter: '2m' }, { size, rest: { gang: {} } });
  expect(w.windows(3, { ...all(size, 0), 1: null })).toContain('blacklist h1');
  expect(w.role().verdicts).toMatchObject([{ instance: 'web-1' }]);
});

test('of a stalled gang with two roles, one member answers', () => {
  const role = { restart: 'on-failure', slow: { mode: 'act' } };
  const w = app({ chief: role, web: role }, { gang: {} });
  for (const name of w.names) w.grant(name, 'a');
  for (const name of w.names) w.report(name, 'started');
  while (w.status.gang.state === 'running') {
    w.send(
      ...w.names.map((name) => ({ type: 'progress', container: w.id(name), units: 1, busyMs: 1 })),
    );
    w.advance(MINUTE);
  }
  expect(w.story.match(/It is replaced/g)).toHaveLength(1);
});

test.each([0, null])("one member's phase excuses the rest of its gang (%s)", (waiting) => {
  const w = job({}, { size: 2, rest: { gang: {} } });
  for (let n = 0; n < 20; n++) {
    w.send(...w.reports({ 0: 0, 1: null }, { phase: 'eval' }));
    expect(w.windows(1, { 0: null, 1: waiting })).toEqual([]);
  }
  expect(w.windows(3, { 0: 0, 1: waiting })).toEqual([]);
  expect(w.windows(4, { 0: 0, 1: waiting })).toContain('release web-1/1');
});

test('a slow member is not sent back when its gang gives up its containers', () => {
  const w = job({}, { rest: { gang: { timeout: '1m' } } });
  w.windows(4, { 2: 30 });
  for (const name of w.names) w.end(name, 143);
  w.grant('web-2', 'spare');
  expect(w.advance(MINUTE)).toContain('release web-2/2');
  w.end('web-2', 143);
  expect(w.advance(MINUTE)).toContain('request web-2');
  expect(w.status.blacklist).toEqual(['h2']);
});

test('stalls do not use up the moves of a worker that is slow later', () => {
  const w = job();
  for (const host of ['a', 'b']) {
    w.windows(5, { 2: 0 });
    w.replace('web-2', host);
    w.windows(3);
  }
  expect(w.windows(4, { 2: 30 })).toContain('release web-2/3');
});

test('with no stamps, a worker that counts from zero again is not taken for silent', () => {
  const w = job();
  w.windows(20);
  w.totals.delete('web-2/1');
  expect(w.windows(15, {}, { at: undefined })).toEqual([]);
});

test.each([HOUR, -HOUR])("warm-up is as long when the RM's clock is off by %i", (off) => {
  const w = app({ web: { slow: { mode: 'act', warmup: '10m' } } });
  w.grant('web-0', 'a');
  w.report('web-0', 'started', { at: w.now + off });
  const start = w.now;
  while (w.instance('web-0').state === 'running' && w.now < start + HOUR) {
    w.report('web-0', 'progress', { units: 0, busyMs: w.now - start, at: w.now + off });
    w.advance(MINUTE);
  }
  expect(w.now - start).toBe(16 * MINUTE);
});

test('status promises no end once the whole role is silent', () => {
  const w = job({}, { size: 1 });
  w.windows(1, {}, { total: 600 });
  w.advance(3 * MINUTE);
  expect(w.role().progress).toEqual({
    reporting: 1,
    units: 240,
    total: 600,
    at: expect.any(Number),
  });
});

test('status sums up progress, rate and time left, those that have succeeded included', () => {
  const w = job({}, { size: 3 });
  w.windows(1, { 0: 30 }, { total: 600 });
  const expected = { reporting: 3, units: 690, total: 1800, rate: 2.5, timeLeftMs: 780 * SECOND };
  expect(w.role().progress).toMatchObject(expected);
  w.end('web-0', 0);
  w.advance(MINUTE);
  expect(w.role().progress).toMatchObject({ units: 1080, total: 1800, timeLeftMs: 360 * SECOND });
});

test('with no reports there is no timer, and no write', () => {
  const w = job();
  const { version } = w.state;
  w.advance(HOUR);
  expect([w.state.version, w.state.get('markers', 'timer')]).toEqual([version, undefined]);
});

test.each([
  [() => [{ instance: 'web-1', reason: 'Mine.', numbers: { n: 1, bad: NaN } }], undefined],
  [() => [{ instance: 'nobody-1', reason: 'x' }].concat(null.x), 'threw TypeError'],
  [() => 7, 'must return a list'],
  [() => Promise.reject(new Error('late')), 'must not be async'],
])(
  "a deployer's policy is run under the same rails, and cannot break the app",
  (check, trouble) => {
    const w = job();
    const web = {
      instances: 8,
      restart: 'on-failure',
      slow: { mode: 'act', policies: ['mine', 'stall'] },
    };
    expect(() => w.apply({ web })).toThrow('names the slow policy "mine", which is not deployed');
    w.policies = [...POLICIES, { name: 'mine', windows: 2, check }];
    w.apply({ web });
    if (trouble) {
      expect(w.windows(5, { 2: 0 })).toContain('release web-2/1');
      expect(w.role().slowTrouble).toContain(trouble);
    } else {
      expect([w.windows(1), w.windows(1)]).toEqual([[], ['blacklist h1', 'release web-1/1']]);
      expect(verdict(w).numbers).toEqual({ n: 1 });
    }
  },
);
