import { expect, test } from 'vitest';
import { MAX_ANSWER_BYTES, MAX_OPTIONS_BYTES, MessageCall } from '../../lib/protocol/messages.ts';
import { KEPT_MESSAGES, MAX_PENDING_MESSAGES } from '../../lib/state/model/limits.ts';
import { destroy } from '../../lib/state/steps/lifecycle.ts';
import { send } from '../../lib/state/steps/messages.ts';
import { commandsAfter, needsRm } from '../../lib/state/views/commands.ts';
import { app, brief, MINUTE, type World } from './world.ts';

const outcomes = (w: World, id: string) =>
  w.message(id).answers.map((a) => `${a.instance} ${a.error ?? a.result ?? a.state}`);

test('a message goes to the app, a role or an instance, and each answers for itself', () => {
  const w = app({ web: { instances: 2 }, db: {} }).runAll();
  w.say({ role: 'db' });
  w.say({ instance: 'web-1' });
  expect(w.send()).toEqual(['message db-0/1', 'message web-1/1']);

  const { id, deadline, pending } = w.say({ name: 'flush', options: { key: 'secret' } });
  expect([pending, deadline, w.send().length]).toEqual([3, w.now + MINUTE, 3]);
  const message = { id, name: 'flush', options: { key: 'secret' }, deadline };
  expect(w.sent('message').at(-1)?.message).toEqual(message);
  w.report('web-0', 'answered', { message: id, result: 'secret' });
  w.report('web-1', 'answered', { message: id, error: 'secret too' });
  expect(w.message(id)).toMatchObject({ pending: 1, succeeded: 1, failed: 1 });
  w.report('db-0', 'answered', { message: id });
  expect(outcomes(w, id)).toEqual(['web-0 secret', 'web-1 secret too', 'db-0 succeeded']);
  expect(w.story.split('\n').slice(-2)).toEqual([
    `Message ${id} (flush) was sent to every role.`,
    `Message ${id} (flush) has settled: 2 succeeded, 1 failed.`,
  ]);
});

test('an instance that is not launched fails at once, and a starting one is told after its launch', () => {
  const w = app({
    web: { instances: 2 },
    db: { ports: ['sql'] },
    job: { env: { A: '${db.sql}' } },
  });
  w.call([w.allocation('web-0', 'a'), w.allocation('job-0', 'a')]);
  const { id } = w.say();
  expect(w.send()).toEqual(['launch web-0/1', 'message web-0/1']);
  expect(outcomes(w, id)).toEqual([
    'web-0 pending',
    ...['web-1', 'db-0', 'job-0'].map((name) => expect.stringMatching(`${name} .*no launched`)),
  ]);
});

test('an instance that has succeeded is left out, unless it is named', () => {
  const w = app({ job: { instances: 2, restart: 'never' } }).runAll();
  w.end('job-0', 0);
  expect(outcomes(w, w.say().id)).toEqual(['job-1 pending']);
  expect(w.say({ instance: 'job-0' })).toMatchObject({ pending: 0, failed: 1 });
});

test('a message to a role of no instances has settled', () => {
  const w = app({ web: { instances: 0 } });
  expect(w.say()).toMatchObject({ pending: 0, succeeded: 0, failed: 0 });
});

test.each<[string, (w: World) => unknown, RegExp]>([
  ['the container ends', (w) => w.end('web-0'), /container ended before/],
  ['it is restarted', (w) => [w.restart(), w.end('web-0', 143)], /container ended before/],
  ['the deadline passes', (w) => w.elapse(MINUTE), /deadline/],
  ['the run stops', (w) => [w.stop(), w.end('web-0', 143)], /run ended/],
  ['the RM ends the run', (w) => w.send({ type: 'rm-ended', state: 'killed' }), /run ended/],
])('the command closes, and the answer fails, when %s', (_, happen, reason) => {
  const w = app({ web: {} }).runAll();
  const { id } = w.say();
  const open = () => commandsAfter(w.state, undefined).commands.map(brief);
  w.elapse(MINUTE - 1);
  expect(open()).toEqual(['message web-0/1']);
  happen(w);
  expect(open()).not.toContain('message web-0/1');
  expect(w.message(id)).toMatchObject({ pending: 0, failed: 1 });
  expect(outcomes(w, id)[0]).toMatch(reason);
});

test('the first answer counts, and repeats, strangers and latecomers write nothing', () => {
  const w = app({ web: { instances: 2 } }).runAll();
  const { id } = w.say();
  const answer = (container: string, message = id) => ({ type: 'answered', message, container });
  w.send({ ...answer('web-0/1'), result: 1 }, { ...answer('web-0/1'), result: 2 });
  const { version } = w.state;
  w.send(answer('web-0/1'), answer('stranger'), answer('web-1/1', 'other'));
  expect([w.rejected, w.state.version]).toEqual([[], version]);

  // No tick has come yet.
  w.now += MINUTE;
  w.send(answer('web-1/1'));
  expect(outcomes(w, id)).toEqual(['web-0 1', expect.stringMatching(/deadline/)]);
});

test("an answer counts though it follows its container's end in one call", () => {
  const w = app({ web: {} }).runAll();
  const { id } = w.say();
  const container = 'web-0/1';
  w.send({ type: 'completed', container }, { type: 'answered', message: id, container });
  expect(outcomes(w, id)).toEqual(['web-0 succeeded']);
});

test('an answer is measured in bytes, and one that is too large becomes an error', () => {
  const w = app({ web: { instances: 3 } }).runAll();
  const { id } = w.say();
  const fits = 'é'.repeat(MAX_ANSWER_BYTES / 2 - 1);
  w.report('web-0', 'answered', { message: id, result: fits });
  w.report('web-1', 'answered', { message: id, result: `${fits}x` });
  w.report('web-2', 'answered', { message: id, error: `${fits}x` });
  const tooLarge = expect.stringMatching(/over 4096 bytes/);
  expect(outcomes(w, id)).toEqual([`web-0 ${fits}`, tooLarge, tooLarge]);
});

test('an RM that ignores the command is not called again', () => {
  const w = app({ web: {} }).runAll();
  w.say();
  expect(needsRm(w.state, w.cursor)).toBe(true);
  w.send();
  expect([needsRm(w.state, w.cursor), needsRm(w.state)]).toEqual([false, true]);
});

test('messages that share a commit come in the order of their sending', () => {
  const w = app({ web: {} }).runAll();
  const names = Array.from({ length: 12 }, (_, i) => `m${i}`);
  w.commit((draft) => ({
    result: names.map((name) => send('shop', MessageCall.parse({ name }))(draft)),
  }));
  w.send();
  expect(w.sent('message').map(({ message }) => message.name)).toEqual(names);
});

test.each([
  [{ role: 'wbe' }, /no role "wbe". Did you mean "web"/],
  [{ role: 'constructor' }, /no role "constructor"/],
  [{ instance: 'web-1' }, /no instance "web-1"/],
  [{ role: 'web', instance: 'web-0' }, /not both/],
  [{ options: { a: 'x'.repeat(MAX_OPTIONS_BYTES) } }, /over 4096 bytes/],
])('%j is refused', (call, reason) => {
  expect(() => app({ web: {} }).say(call)).toThrow(reason);
});

test('a run takes messages while it stops, and none once it has ended', () => {
  const w = app({ web: {} }).runAll();
  w.stop();
  expect(w.say().pending).toBe(1);
  w.end('web-0', 0);
  expect(() => w.say()).toThrow(/has ended \(stopped\)/);
});

test('a repeated key gets the first reply, and its options are not kept with it', () => {
  const w = app({ web: {} }).runAll();
  const [call, once] = [{ options: { a: 'secret' } }, { key: 'k', fingerprint: 'f' }];
  const first = w.say(call, { once });
  w.elapse(MINUTE);
  expect([w.say(call, { once }), w.state.size('messages')]).toEqual([first, 1]);
  expect(JSON.stringify(w.state.get('keys', 'k'))).not.toContain('secret');
});

test('messages outlive their run but not their app, and no id recurs', () => {
  const w = app({ web: {} });
  const ids = [w.say().id];
  w.stop();
  w.start();
  ids.push(w.say().id);
  expect(ids.map((id) => w.message(id).run)).toEqual(['run1', 'run2']);
  w.stop();
  w.commit((draft) => ({ result: destroy(draft) }));
  w.apply({ web: {} });
  expect(ids).not.toContain(w.say().id);
  expect([w.state.size('messages'), w.state.size('answers')]).toEqual([1, 1]);
  expect(w.state.size('pastRuns')).toBe(0);
});

test('pending and settled messages are bounded', () => {
  const w = app({ web: {} }, {}, { large: true }).runAll();
  const round = () => Array.from({ length: MAX_PENDING_MESSAGES }, () => w.say().id);
  const [oldest] = round();
  expect(() => w.say()).toThrow(/At most 100 messages/);
  for (let i = 0; i < 2; i++) {
    w.elapse(MINUTE);
    round();
  }
  expect(w.message(oldest!).failed).toBe(1);
  w.elapse(MINUTE);
  expect(() => w.message(oldest!)).toThrow(/no message/);
  expect([w.state.size('messages'), w.state.size('answers')]).toEqual([
    KEPT_MESSAGES,
    KEPT_MESSAGES,
  ]);
});
