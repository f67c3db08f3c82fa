// The client against a real cluster, as an unmanaged master would use it.
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { systemClock } from '../../../../lib/base/clock.ts';
import { readHadoopConfig } from '../../../../lib/drivers/yarn/hadoop/config.ts';
import { Hadoop } from '../../../../lib/drivers/yarn/hadoop/hadoop.ts';
import { waitFor } from '../../../clusters/wait.ts';
import { confDir, property, site } from './conf-dir.ts';

const OVER = ['finished', 'failed', 'killed'];
export const SMALL = { memoryMb: 128, vcores: 1 };

/** It reads the cluster's own files, and then `settings`. */
export function confWith(yarn, settings = {}) {
  const includes = ['core-site.xml', 'yarn-site.xml'].map(
    (name) => `<xi:include href="${join(yarn.confDir, name)}"/>`,
  );
  const overrides = Object.entries(settings).map(([name, value]) => property(name, value));
  return confDir({ 'yarn-site.xml': site(...includes, ...overrides) });
}

export function clientOf(yarn, settings = {}, user = 'alice') {
  return clientWith(yarn, { HADOOP_USER_NAME: user }, settings);
}

/** `env` goes over the cluster's own variables. */
export function clientWith(yarn, env = {}, settings = {}) {
  const config = readHadoopConfig(confWith(yarn, settings));
  const hadoop = new Hadoop(config, { ...yarn.env, ...env }, systemClock);
  onTestFinished(() => hadoop.close());
  return hadoop;
}

function reportWhen({ rm }, id, done) {
  return waitFor(`the report on ${id}`, async () => {
    const report = await rm.getApplicationReport(id);
    return done(report) && report;
  });
}

export const endOf = (hadoop, id) => reportWhen(hadoop, id, ({ state }) => OVER.includes(state));

/** Gives the first report that has a token, or shows that none will come. */
export async function submit(hadoop, queue) {
  const { id } = await hadoop.rm.getNewApplication();
  await hadoop.rm.submitApplication({ id, name: 'pröbe', queue, type: 'test', tags: ['a'] });
  return reportWhen(hadoop, id, ({ token, state }) => token || OVER.includes(state));
}

/** A registered application, which gathers what its heartbeats bring. */
export async function startApp(hadoop, queue) {
  const { id, token } = await submit(hadoop, queue);
  const master = hadoop.master(token);
  const app = {
    ...{ id, token, master, responseId: 0, allocated: [], completed: [], nmTokens: [] },
    registration: await master.register({ host: 'here', trackingUrl: '' }),

    async beat(changes = {}) {
      const reply = await master.allocate({
        ...{ responseId: app.responseId, progress: 0.5, asks: [], release: [] },
        blacklist: { add: [], remove: [] },
        ...changes,
      });
      app.responseId = reply.responseId;
      for (const list of ['allocated', 'completed', 'nmTokens']) app[list].push(...reply[list]);
      return reply;
    },
    ask: (askId, resource = SMALL) =>
      app.beat({
        asks: [{ priority: 1, askId, resourceName: '*', resource, count: 1, relax: true }],
      }),
    until: (what, find) => waitFor(what, () => app.beat().then(find)),
    grant: (askId) => app.until('a grant', () => app.allocated.find((it) => it.askId === askId)),
    exit: ({ id }) => app.until('an exit', () => app.completed.find((it) => it.id === id)),
    hold: () => hadoop.queueLimit(app.registration.queue, id),
  };
  return app;
}

/** An application that has been granted one container. */
export async function startServedApp(hadoop, queue) {
  const app = await startApp(hadoop, queue);
  await app.ask(1);
  expect(await app.grant(1)).toMatchObject({ resource: SMALL });
  return app;
}
