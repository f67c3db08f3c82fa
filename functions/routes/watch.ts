// The routes for monitoring the whole installation: Prometheus metrics and the health report.
import { z } from 'zod';
import { Health } from '../../lib/protocol/health.ts';
import manifest from '../../package.json' with { type: 'json' };
import { type Call, route, type Route } from '../http/route.ts';
import { ailingApps, type Installation, readInstallation } from '../services/installation.ts';
import { METRICS_MEDIA_TYPE, metricsOf } from '../services/metrics.ts';

const { version } = manifest;

function installationFor({ store, caller }: Call<unknown, unknown>): Promise<Installation> {
  const seesAll = caller.scope?.apps.includes('*') ?? false;
  return readInstallation(store, { sees: (app) => caller.sees(app), seesAll });
}

export const watchRoutes: Route[] = [
  route({
    id: 'metrics',
    method: 'get',
    path: '/metrics',
    summary: "The apps that the token sees, their clusters and the ticks, in Prometheus's format",
    reply: z.string(),
    mediaType: METRICS_MEDIA_TYPE,
    handle: async (call) => metricsOf(await installationFor(call), version),
  }),
  route({
    id: 'installationHealth',
    method: 'get',
    path: '/v1/health',
    summary: "The server's version and clock, and what the store says of clusters and ticks",
    reply: Health,
    async handle(call) {
      const installation = await installationFor(call);
      const caveats = installation.apps.flatMap(({ name: app, caveat: text }) =>
        text ? { app, text } : [],
      );
      return {
        version,
        ...installation,
        apps: installation.apps.length,
        ailingApps: ailingApps(installation),
        caveats,
        storeIdentity: await call.store.table.identity(),
        rootSecretIds: await call.caller.keyring?.rootIds(),
      };
    },
  }),
];
