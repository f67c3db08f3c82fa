// `herdwick/server` as a deployer gets it: by its name, from the build.
import { createFunctions } from 'herdwick/server';
import { expect, it, onTestFinished } from 'vitest';
import { systemClock } from '../../lib/base/clock.ts';
import { Client } from '../../lib/client/client.ts';
import { Webhooks } from '../../lib/sidecar/webhooks.ts';
import { SECRET, TOKEN } from '../support/bin.ts';
import { awsEnv, startDynalite } from '../support/dynamo.ts';

const overrun = {
  name: 'overrun',
  check: ({ workers }) =>
    workers
      .filter(({ busyMs }) => busyMs > 1000)
      .map(({ instance, busyMs }) => ({ instance, reason: 'Over budget.', numbers: { busyMs } })),
};

it("a deployer's policy is named in a spec, and a tick acts on it", async () => {
  const store = await startDynalite();
  onTestFinished(store.close);
  const secrets = { HERDWICK_TOKEN: TOKEN, HERDWICK_WEBHOOK_SECRET: SECRET };
  const env = { ...awsEnv(store.endpoint), ...secrets, HERDWICK_TABLE: 'tests' };
  const functions = createFunctions({ policies: [overrun] });
  const [url, fetch] = ['http://127.0.0.1', (request) => functions.fetch(request, env)];
  const client = new Client({ url, token: TOKEN, fetch });
  const webhooks = new Webhooks(url, SECRET, fetch, systemClock);

  const specOf = (policy) => {
    const slow = { mode: 'act', policies: [policy], window: '100ms', warmup: 0 };
    return { name: 'job', roles: { web: { command: 'x', slow } } };
  };
  await expect(client.apply(specOf('overun'))).rejects.toThrow('Did you mean "overrun"?');
  const { run } = await client.apply(specOf('overrun'));
  const post = (...events) => webhooks.events({ app: 'job', run, events }, AbortSignal.any([]));
  const container = { container: 'c', host: 'a', priority: 1, memoryMb: 256, vcores: 1 };
  await post({ type: 'allocated', ...container }, { type: 'started', ...container });

  let busyMs = 1000;
  const verdicts = async () => {
    await post({ type: 'progress', container: 'c', units: 1, busyMs: ++busyMs });
    await functions.scheduled(undefined, env);
    return (await client.status('job')).roles.web.verdicts;
  };
  await expect.poll(verdicts).toMatchObject([{ policy: 'overrun', action: 'replaced' }]);
  expect((await post()).commands).toMatchObject([{ type: 'release', container: 'c' }]);
});

it.each([
  [{ ...overrun, name: 'stall' }, 'named stall already'],
  [{ name: 'overrun' }, 'a check function'],
  [{ ...overrun, name: 'My Policy' }, 'a lower-case name'],
])('a policy that cannot work is refused at once: %j', (policy, words) => {
  expect(() => createFunctions({ policies: [policy] })).toThrow(words);
});
