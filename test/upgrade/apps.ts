// The apps that the release is given. They use only what the release's docs describe, so they
// must not be changed to suit a later build.
import { join } from 'node:path';
import { SIGN_IN, SLEEPER } from '../bin/workers.ts';
import { inBox } from '../bin/yarn/site.ts';

const SERVER = join(import.meta.dirname, 'server.js');
const resources = { memory: '128Mi' };

const server = (instances: number, role = {}) => ({
  command: inBox(`${SIGN_IN}; exec '${process.execPath}' '${SERVER}'`),
  ports: ['http'],
  ready: { http: '/ready' },
  stop: { drain: '0s' },
  ...{ instances, resources, ...role },
});

const sleeper = (instances: number, role = {}) => ({
  command: inBox(SLEEPER),
  stop: { drain: '0s' },
  ...{ instances, resources, ...role },
});

/** A service with data, ports, jobs, `after`, and references of both kinds. */
export const shop = () => ({
  name: 'shop',
  roles: {
    db: server(2, { data: true }),
    migrate: { command: inBox(SIGN_IN), restart: 'on-failure', after: ['db'], resources },
    // The release ends an app once all its jobs have succeeded.
    indexer: sleeper(1, { restart: 'on-failure' }),
    cache: sleeper(2, { ports: ['tcp'] }),
    web: server(1, {
      after: ['db', 'migrate'],
      env: { DB: '${db-0.http}', CACHES: '${cache.tcp}' },
    }),
  },
});

export const training = () => ({
  name: 'training',
  gang: { preset: 'pytorch' },
  roles: { trainer: sleeper(2) },
});

export const api = (version: string) => ({
  name: 'api',
  roles: { api: server(2, { env: { VERSION: version } }) },
});
