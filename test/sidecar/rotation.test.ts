import { expect, test } from 'vitest';
import { newWebhookSecret } from '../../lib/protocol/signing.ts';
import { Seal } from '../../lib/sidecar/secrets/seal.ts';
import { WorkerTokens } from '../../lib/sidecar/workers/worker-tokens.ts';
import { SHOP, Stage } from './stage.ts';

const OLD = newWebhookSecret();
const sealed = (secret, key) => ({
  key,
  value: new Seal(secret).close(SHOP, key, `${key}'s text`),
});

/** Up to the read of the checkpoint, which follows the call that fences. */
async function rotating(s: Stage) {
  await s.start({ secret: `${s.secret},${OLD}` });
  (await s.next('epoch')).reply({ epoch: 7 });
  (await s.next('poll')).reply({ apps: [SHOP] });
  const fence = await s.next('events');
  expect(fence.body.resealing).toBe(true);
  fence.page('c1', [], { reset: true });
  return s.next('resume');
}

test('outdated entries are sealed anew, and only then is the old secret given up', async () => {
  const s = new Stage();
  const read = await rotating(s);
  void s.listener().commit([
    ['changed', 'newer'],
    ['deleted', undefined],
  ]);
  const stored = ['changed', 'deleted', 'token'].map((key) => sealed(OLD, key));
  read.reply({ checkpoint: [...stored, sealed(s.secret, 'done')] });

  const lost = await s.next('events');
  lost.refuse('unavailable');
  await s.clock.skip(100);
  const call = await s.next('events');
  expect(call.body.resealing).toBe(true);
  const seal = new Seal(s.secret);
  expect(
    call.body.checkpoint.map(({ key, value }) => [key, value && seal.open(SHOP, key, value).text]),
  ).toEqual([
    ['changed', 'newer'],
    ['deleted', undefined],
    ['token', "token's text"],
    [expect.stringMatching(/^worker-key\//), expect.any(String)],
  ]);
  call.page('c2');
  expect((await s.next('events')).body).not.toHaveProperty('resealing');
});

test('a read that fails is made again', async () => {
  const s = new Stage();
  (await rotating(s)).refuse('unavailable');
  await s.clock.skip(100);
  const call = await s.next('events');
  expect(call.body.resealing).toBe(true);
  call.page('c2');
  await s.next('resume');
});

test("a kept key vouches for its own run's tokens, and for no other's", () => {
  const next = newWebhookSecret();
  const [key] = new WorkerTokens(`${next},${OLD}`).previousKeys(SHOP);
  const read = (worker) => new WorkerTokens(next).read(new WorkerTokens(OLD).issue(worker));
  const [own, other] = [SHOP, { ...SHOP, run: 'run-2' }].map((run) =>
    read({ ...run, container: 'a' }),
  );
  expect([own.proven, own.signedWith(key), other.signedWith(key)]).toEqual([false, true, false]);
});
