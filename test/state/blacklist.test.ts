import { expect, test } from 'vitest';
import { app, HOUR, MINUTE, SECOND, type World } from './world.ts';

const HOSTS = ['a', 'b', 'c'];

function fail(w: World, name: string, host: string, how: number | 'disk-failed' = 1) {
  w.run(name, host);
  return w.end(name, how);
}

/** An app whose web-0 failed on a and works on b, so that a is barred. */
function barred(roles: object = {}, web: object = {}) {
  const w = app({ web: { failures: { perHost: 0 }, ...web }, ...roles });
  w.hosts('a b c');
  fail(w, 'web-0', 'a');
  w.run('web-0', 'b');
  expect(w.advance(3 * SECOND)).toEqual(['blacklist a']);
  return w;
}

/** Plays an RM that takes the first host that it may, for as long as anything happens. */
function play(w: World, fails: (instance: string, host: string) => boolean, finishes = false) {
  for (let round = 0; round < 40; round++) {
    for (const [turn, { instance, hosts }] of [...w.requests.values()].entries()) {
      const free = HOSTS.filter((host) => !w.status.blacklist.includes(host));
      w.run(instance, hosts[0] ?? free[turn % free.length]);
    }
    w.advance(SECOND / 2);
    for (const { name, host, state } of w.instances) {
      if (state === 'running' && fails(name, host)) w.end(name, 1);
      else if (state === 'running' && finishes) w.end(name, 0);
    }
    w.advance(round < 20 ? 2 * SECOND : 5 * MINUTE);
  }
}

test('a host that fails what works elsewhere is barred once, and comes back once (SLIDER-1199)', () => {
  const w = app({ web: { failures: { perHost: 2, backoff: 0 } } });
  w.hosts('a b');
  fail(w, 'web-0', 'a');
  expect(fail(w, 'web-0', 'a')).toEqual(['request web-0 on a']);
  expect(fail(w, 'web-0', 'a')).toEqual(['request web-0 on b']);
  w.run('web-0', 'b');
  expect(w.advance(3 * SECOND)).toEqual(['blacklist a']);
  expect(w.story).toContain(
    'a is blacklisted: role web has exceeded failures.perHost on it, and web-0 failed only there and works on b.',
  );
  expect(w.advance(5 * HOUR)).toEqual([]);
  expect(w.advance(HOUR)).toEqual(['blacklist']);
});

test('a role that fails everywhere bars no host, and stops wandering once it has tried them all', () => {
  const w = app({ broken: { instances: 3 }, web: { instances: 3 } }, {}, { large: true });
  w.hosts('a b c');
  play(w, (name) => name.startsWith('broken'));
  expect(w.role('broken').failed).toBeGreaterThan(50);
  expect(w.sent('blacklist')).toEqual([]);
  const last = w
    .sent('request')
    .filter(({ instance }) => instance === 'broken-0')
    .slice(-5);
  expect(new Set(last.map(({ hosts }) => hosts.join())).size).toBe(1);
});

test('a few bad instances of a large job bar no host', () => {
  const trial = { instances: 30, restart: 'on-failure', failures: { limit: 'unlimited' } };
  const w = app({ trial }, {}, { large: true });
  w.hosts('a b c');
  play(w, (name) => ['trial-0', 'trial-3', 'trial-6', 'trial-9', 'trial-7'].includes(name), true);
  expect(w.role('trial')).toMatchObject({ succeeded: 25 });
  expect(w.sent('blacklist')).toEqual([]);
});

test('a host that fails a whole job is barred for it, and its failures then cost the job nothing', () => {
  const w = app({ trial: { instances: 15, restart: 'on-failure' } }, {}, { large: true });
  w.hosts('a b c');
  play(w, (_, host) => host === 'a', true);
  expect(w.story).toMatch(
    /a is blacklisted: role trial .* instances failed only there, while the role works on [bc]/,
  );
  expect(w.status.state).toBe('succeeded');
});

test('a host on which the role works again is let off', () => {
  const w = barred();
  w.flex({ web: 2 });
  w.run('web-1', 'a');
  expect(w.advance(3 * SECOND)).toEqual(['blacklist']);
});

test('a container that was serving until it was killed counts nothing against its host', () => {
  const w = app({ web: { failures: { perHost: 0, backoff: 0 } } });
  w.hosts('a b');
  for (let i = 0; i < 5; i++) expect(fail(w, 'web-0', 'a', 137)).toEqual(['request web-0 on a']);
});

test('an instance with data is not moved on a suspicion, even under sticky', () => {
  const w = app({ web: { data: true, placement: { policy: 'sticky' }, failures: { perHost: 0 } } });
  w.hosts('a b');
  expect(fail(w, 'web-0', 'a')).toEqual(['request web-0 on a']);
});

test("a failed disk is the RM's own evidence, and strict asks for its host all the same", () => {
  const w = app({ web: { placement: { policy: 'strict' }, failures: { perHost: 0 } } });
  w.hosts('a b');
  expect(fail(w, 'web-0', 'a', 'disk-failed')).toEqual(['blacklist a', 'request web-0 on a']);
  expect(w.grant('web-0', 'a')).toEqual(['launch web-0/2']);
});

test('the last usable host is never blacklisted, nor the last with a label', () => {
  const w = app({ web: { failures: { perHost: 0, backoff: 0 }, placement: { label: 'x' } } });
  w.hosts('a b', { label: 'x' });
  w.hosts('c');
  for (const host of ['a', 'b']) fail(w, 'web-0', host, 'disk-failed');
  expect(w.status.blacklist).toEqual(['a']);
  w.hosts('b c', { usable: false });
  expect(w.status.blacklist).toEqual(['b']);
});

test.each([
  ['raising failures.perHost', { web: { failures: { perHost: 5 } } }],
  ['an unlimited failures.perHost', { web: { failures: { perHost: 'unlimited' } } }],
  ['dropping the role', { db: {} }],
])('%s lifts the blacklist', (_, roles) => expect(barred().apply(roles)).toContain('blacklist'));

test('an unlimited perHost blacklists nothing', () => {
  const w = app({ web: { failures: { perHost: -1, backoff: 0 } } });
  w.hosts('a b');
  for (let i = 0; i < 6; i++) fail(w, 'web-0', 'a', 'disk-failed');
  expect(w.sent('blacklist')).toEqual([]);
});

test('the blacklist is lifted for a request that only a barred host can meet', () => {
  const w = barred({ gpu: { instances: 0, resources: { gpus: 1 } } });
  w.advance(HOUR);
  w.flex({ gpu: 1 });
  expect(w.advance(14 * SECOND)).toEqual([]);
  expect(w.advance(SECOND)).toEqual(['blacklist']);
  expect(w.story).toContain('lifted for up to 20s, as gpu-0 has found no room on the other hosts');
  expect(w.grant('gpu-0', 'a')).toEqual(['blacklist a', 'launch gpu-0/1']);
});

test('a request that no host can meet leaves the blacklist in force for most of the time', () => {
  const w = barred({ huge: {} });
  let lifted = 0;
  for (let tick = 0; tick < 180; tick++) {
    w.advance(10 * SECOND);
    if (w.status.blacklist.length === 0) lifted += 1;
  }
  expect(lifted).toBeGreaterThan(10);
  expect(lifted).toBeLessThan(40);
});

test('a spread instance for which only a barred host is left gets it', () => {
  const w = barred({ db: { instances: 0, placement: { spread: true } } });
  w.flex({ db: 3 });
  w.runAll();
  expect(w.advance(15 * SECOND)).toEqual(['blacklist', 'request db-2 on a']);
  expect(w.grant('db-2', 'a')).toEqual(['blacklist a', 'launch db-2/1']);
});

test('an outage that fails a role on several hosts at once bars none of them when it ends', () => {
  const w = app({ web: { instances: 3, failures: { backoff: 0 } } });
  w.hosts('a b c d');
  for (let life = 0; life < 4; life++) {
    for (const [at, host] of HOSTS.entries()) fail(w, `web-${at}`, host);
    w.advance(SECOND);
  }
  for (const name of w.names) w.run(name, 'd');
  expect(w.advance(HOUR)).toEqual([]);
});

test('failures on a host that has to be spared count against the limit again', () => {
  const w = barred({}, { failures: { perHost: 0, limit: 3, backoff: 0 } });
  w.hosts('b c', { usable: false });
  w.end('web-0', 'host-lost');
  for (let life = 0; life < 3; life++) fail(w, 'web-0', 'a');
  expect(w.status.state).toBe('failed');
});
