import { expect, test } from 'vitest';
import { MAX_PENDING_MESSAGES } from '../../lib/state/model/limits.ts';
import { app } from './world.ts';

const changed = (...secrets: string[]) => ({ type: 'secrets-changed', secrets });

test('each role hears of the changed secrets that it uses, and of no others', () => {
  const w = app({
    web: { instances: 2, secrets: { A: 'db', B: 'db', C: 'tls', D: 'mail' } },
    db: { secrets: { A: 'db' } },
    cache: {},
    idle: { instances: 0, secrets: { A: 'db' } },
  }).runAll();
  const told = w.send(changed('tls', 'db', 'unused'));
  expect(told).toEqual(['message web-0/1', 'message web-1/1', 'message db-0/1']);
  const options = w
    .sent('message')
    .map(({ message }) => [message.name, ...message.options.secrets]);
  expect(options.slice(1)).toEqual([
    ['secrets-changed', 'db', 'tls'],
    ['secrets-changed', 'db'],
  ]);
  expect(w.story).toContain('Role web has a changed secret: db, tls.');
});

test('an instance with no container will be launched with the new value, and so succeeds', () => {
  const w = app({ web: { secrets: { A: 'db' } } });
  w.send(changed('db'));
  expect(w.story).toContain('(secrets-changed) has settled: 1 succeeded, 0 failed.');
});

test('with no room for the message, history says so and the batch goes on', () => {
  const w = app({ web: { secrets: { A: 'db' } } }).runAll();
  for (let sent = 0; sent < MAX_PENDING_MESSAGES; sent++) w.say();
  const ending = { type: 'completed', container: w.id('web-0'), exitCode: 1 };
  expect(w.call([changed('db'), ending]).rejected).toMatchObject([{ index: 0 }]);
  expect([w.story, w.role().failed]).toEqual([expect.stringContaining('were not told'), 1]);
});
