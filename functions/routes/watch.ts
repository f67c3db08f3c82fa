// The routes for monitoring the whole installation: Prometheus metrics and the health report.
import { z } from 'zod';
import { Health } from '../../lib/protocol/health.ts';
import manifest from '../../package.json' with { type: 'json' };
import { type Call, route, type Route } from '../http/route.ts';
import { ailingApps, type Census, readCensus } from '../services/census.ts';
import { METRICS_MEDIA_TYPE, metricsOf } from '../services/metrics.ts';

const { version } = manifest;

function censusFor({ store, caller }: Call<unknown, unknown>): Promise<Census> {
  const seesAll = caller.scope?.apps.includes('*') ?? false;
  return readCensus(store, { sees: (app) => caller.sees(app), seesAll });
}

export const watchRoutes: Route[] = [
  route({
    id: 'metrics',
    method: 'get',
    path: '/metrics',
    summary: "The apps that the token sees, their clusters and the ticks, in Prometheus's format",
    reply: z.string(),
    mediaType: METRICS_MEDIA_TYPE,
    handle: async (call) => metricsOf(await censusFor(call), version),
  }),
  route({
    id: 'installationHealth',
    method: 'get',
    path: '/v1/health',
    summary: "The server's version and clock, and what the store says of clusters and ticks",
    reply: Health,
    async handle(call) {
      const census = await censusFor(call);
      const caveats = census.apps.flatMap(({ name: app, caveat: text }) =>
        text ? { app, text } : [],
      );
      return {
        version,
        ...census,
        apps: census.apps.length,
        ailingApps: ailingApps(census),
        caveats,
        storeIdentity: await call.store.table.identity(),
        rootSecretIds: await call.caller.keyring?.rootIds(),
      };
    },
  }),
];
