import { expect, test, vi } from 'vitest';
import { Stage } from './stage.ts';

async function sealed(s: Stage) {
  const stored = s.listener().commit([['token', 'very secret']]);
  const call = await s.next('events');
  call.page('c2');
  await stored;
  return call.body.checkpoint as { key: string; value: string }[];
}

test('a commit travels sealed with the events before it, and resolves only once stored', async () => {
  const s = new Stage();
  await s.settle();
  const stored = vi.fn();
  s.report({ type: 'started', container: 'a' });
  const entries = Object.entries({ token: 'very secret', gone: undefined });
  void s.listener().commit(entries).then(stored);
  const call = await s.next('events');
  expect(call.body).toMatchObject({
    events: [{ container: 'a' }],
    checkpoint: [{ key: 'token' }, { key: 'gone' }],
  });
  const [token, gone] = call.body.checkpoint as { value?: string }[];
  expect(Buffer.from(token.value, 'base64url').includes('secret')).toBe(false);
  expect(gone.value).toBeUndefined();

  call.refuse('unavailable');
  await s.clock.skip(100);
  const again = await s.next('events');
  expect(again.body).toEqual(call.body);
  expect(stored).not.toHaveBeenCalled();
  again.page('c2');
  await expect.poll(() => stored).toHaveBeenCalled();
});

test('resuming fences first, and then reads every page', async () => {
  const s = new Stage();
  await s.settle();
  const checkpoint = await sealed(s);
  const resumed = s.listener().resume();
  const fence = await s.next('events');
  expect(s.calls.map(({ route }) => route)).not.toContain('resume');
  fence.page('c2');
  (await s.next('resume')).reply({ checkpoint, next: 'token' });
  const last = await s.next('resume');
  expect(last.body).toMatchObject({ epoch: 7, after: 'token' });
  last.reply({ queue: 'batch', checkpoint: [] });
  expect(await resumed).toEqual({
    queue: 'batch',
    checkpoint: new Map([['token', 'very secret']]),
  });
});

test('a checkpoint that does not open is never taken for an empty one', async () => {
  const s = new Stage();
  await s.settle();
  const [{ value }] = await sealed(s);
  const resumed = vi.fn();
  void s.listener().resume().then(resumed);
  (await s.next('events')).page('c2');
  (await s.next('resume')).reply({ checkpoint: [{ key: 'moved', value }] });
  const call = await s.next('events');
  expect(call.body.events).toMatchObject([
    { type: 'waiting', reason: expect.stringContaining('WEBHOOK_SECRET') },
  ]);
  expect(resumed).not.toHaveBeenCalled();
});
