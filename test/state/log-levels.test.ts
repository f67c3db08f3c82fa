import { expect, test } from 'vitest';
import { MAX_LOGGERS } from '../../lib/state/model/limits.ts';
import { app, type World } from './world.ts';

const set = (w: World, options: object, to: object = {}) =>
  w.say({ name: 'log-levels', options, ...to });
const levels = (w: World) => w.instances.map((instance) => instance.logLevels);

function variables(w: World) {
  const env = Object.entries(w.sent('launch').at(-1)?.env ?? {});
  return Object.fromEntries(env.filter(([name]) => name.includes('LOG_LEVEL')));
}

test('the later message wins wherever scopes overlap', () => {
  const w = app({ web: { instances: 2 }, db: {} });
  set(w, { root: 'warn', sql: 'info' });
  set(w, { root: 'debug' }, { instance: 'web-0' });
  set(w, { sql: null }, { role: 'web' });
  expect(levels(w)).toEqual([{ root: 'debug' }, { root: 'warn' }, { root: 'warn', sql: 'info' }]);
  set(w, { root: 'error' }, { role: 'web' });
  set(w, {}, { instance: 'db-0' });
  expect(levels(w)).toEqual([{ root: 'error' }, { root: 'error' }, {}]);
  set(w, { sql: 'trace', root: null });
  expect(levels(w)).toEqual(Array(3).fill({ sql: 'trace' }));
  set(w, {});
  expect(w.state.size('logLevels')).toBe(0);
});

test('a container inherits the levels or is told, wherever it is in its launch', () => {
  const w = app({ web: { instances: 2 } });
  w.grant('web-0', 'a');
  expect(variables(w)).toEqual({});
  const sent = set(w, { root: 'DEBUG', constructor: 'Info' });
  const options = { root: 'debug', constructor: 'info' };
  expect(sent).toMatchObject({ pending: 1, succeeded: 1, failed: 0 });
  expect(w.grant('web-1', 'a')).toEqual(['message web-0/1', 'launch web-1/1']);
  expect(JSON.stringify(w.sent('message')[0]?.message.options)).toBe(JSON.stringify(options));
  expect(variables(w)).toEqual({
    HERDWICK_LOG_LEVEL: 'debug',
    HERDWICK_LOG_LEVELS: JSON.stringify(options),
    HERDWICK_SPEC_LOG_LEVELS: '{}',
  });
});

test("levels lie over the spec's, which come back after a reset and in the next run", () => {
  const env = { HERDWICK_LOG_LEVEL: 'warn', HERDWICK_LOG_LEVELS: '{"sql":"info"}' };
  const w = app({ web: { instances: 3, env } });
  set(w, { sql: 'trace' });
  w.grant('web-0', 'a');
  expect(variables(w)).toEqual({
    HERDWICK_LOG_LEVEL: 'warn',
    HERDWICK_LOG_LEVELS: '{"root":"warn","sql":"trace"}',
    HERDWICK_SPEC_LOG_LEVELS: '{"root":"warn","sql":"info"}',
  });
  set(w, {}, { instance: 'web-1' });
  w.grant('web-1', 'a');
  expect(variables(w)).toEqual(env);
  w.send({ type: 'rm-ended', state: 'killed' });
  w.start();
  expect(levels(w)).toEqual([{}, {}, {}]);
});

test("a spec's levels that are not JSON hold up no launch", () => {
  const w = app({ web: { env: { HERDWICK_LOG_LEVELS: 'sql=info' } } });
  set(w, { sql: 'trace' });
  w.grant('web-0', 'a');
  expect(variables(w).HERDWICK_LOG_LEVELS).toBe('{"sql":"trace"}');
});

test.each([
  [{ root: 'loud' }, /level of root must be one of fatal, .*trace, or null/],
  [{ root: 3 }, /level of root/],
  [{ root: ['info'] }, /level of root/],
  [{ '': 'info' }, /logger's name/],
  [{ ['x'.repeat(129)]: 'info' }, /logger's name/],
])('the options %j are refused', (options, reason) => {
  expect(() => set(app({ web: {} }), options)).toThrow(reason);
});

test('what is remembered is bounded, and a message past the bound is not sent', () => {
  const w = app({ web: { instances: 30 } });
  const names = Array.from({ length: MAX_LOGGERS }, (_, i) => `${i}`.padEnd(60, 'x'));
  const many = Object.fromEntries(names.map((name) => [name, 'info']));
  set(w, many);
  expect(() => set(w, { another: 'info' })).toThrow(/at most 50 loggers/);
  expect(w.state.size('messages')).toBe(1);
  expect(() => w.names.forEach((instance) => set(w, many, { instance }))).toThrow(/65536 bytes/);
  set(w, {});
  set(w, { another: 'info' });
  expect(w.instance('web-0')?.logLevels).toEqual({ another: 'info' });
});
