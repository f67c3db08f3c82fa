// The dashboard's files, which hold no data and so are open, and the views that it reads.
import { z } from 'zod';
import {
  AppOverview,
  HostPage,
  InstanceDetail,
  Standing,
  TimelinePage,
} from '../../lib/protocol/overview.ts';
import { hostPage, instanceDetail, overviewOf } from '../../lib/state/index.ts';
import { readTimeline, TIMELINE_CURSOR } from '../../lib/store/log/history.ts';
import { limit, route, type Route, wholeNumber } from '../http/route.ts';
import { FILES, STAMP } from './dashboard.built.js'; // If it is missing: npm run setup
import { cursor, pageOfApps, readApp } from './views.ts';

const HEADERS = {
  'Content-Security-Policy': [
    ...['default-src', 'base-uri', 'form-action', 'frame-ancestors'].map((it) => `${it} 'none'`),
    ...['script-src', 'style-src', 'img-src', 'connect-src'].map((it) => `${it} 'self'`),
    // With no policy allowed, no string can ever be parsed as markup or run as code.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Referrer-Policy': 'no-referrer',
  'X-Content-Type-Options': 'nosniff',
};

function fileRoute(id: keyof typeof FILES, path: string, type: string): Route {
  return route({
    id: `dashboard${id.toUpperCase()}`,
    method: 'get',
    path,
    summary: `The dashboard's ${id.toUpperCase()}`,
    access: 'open',
    reply: z.string(),
    mediaType: `${type}; charset=utf-8`,
    async handle({ c }) {
      for (const [name, value] of Object.entries(HEADERS)) c.header(name, value);
      // During an upgrade another build's page may ask, and must not keep this build's file.
      if (c.req.query('v') === STAMP) c.header('Cache-Control', 'max-age=31536000, immutable');
      return FILES[id];
    },
  });
}

const text = z.string().max(255).optional();

export const dashboardRoutes: Route[] = [
  fileRoute('html', '/', 'text/html'),
  fileRoute('js', '/dashboard.js', 'text/javascript'),
  fileRoute('css', '/dashboard.css', 'text/css'),
  fileRoute('svg', '/dashboard.svg', 'image/svg+xml'),
  route({
    id: 'overview',
    method: 'get',
    path: '/v1/overview',
    summary: 'Every app in one word, with the reason for it, by name',
    query: z.object({ after: cursor(/^[\w-]{0,63}$/), limit }),
    reply: z.object({ apps: z.array(AppOverview), next: z.string().optional() }),
    handle: (call) => pageOfApps(call, overviewOf),
  }),
  route({
    id: 'hosts',
    method: 'get',
    path: '/v1/apps/{app}/hosts',
    summary: 'Instances by host, problems first',
    query: z.object({
      find: text.describe("An instance's or a host's name, or else part of one"),
      standing: Standing.optional(),
      offset: wholeNumber.default(0).describe('Hosts to skip'),
      limit: wholeNumber.min(1).max(100).default(20),
    }),
    reply: HostPage,
    handle: async ({ store, app, query }) => hostPage(await readApp(store, app), query),
  }),
  route({
    id: 'instance',
    method: 'get',
    path: '/v1/apps/{app}/instances/{id}',
    summary: 'One instance, with its latest attempts',
    reply: InstanceDetail,
    async handle({ c, store, app }) {
      return instanceDetail(await readApp(store, app), c.req.param('id') ?? '');
    },
  }),
  route({
    id: 'timeline',
    method: 'get',
    path: '/v1/apps/{app}/timeline',
    summary: 'History, newest first. A search may give a short or empty page, and a `next`',
    query: z.object({
      before: cursor(TIMELINE_CURSOR),
      since: wholeNumber.default(0).describe('Only entries of later versions'),
      instance: text,
      omit: text.describe('Kinds to leave out, with commas between'),
      limit: wholeNumber.min(1).max(1000).default(100),
    }),
    reply: TimelinePage,
    async handle({ store, app, query }) {
      const omit = query.omit?.split(',') ?? [];
      return readTimeline(store.table, await readApp(store, app), { ...query, omit });
    },
  }),
];
