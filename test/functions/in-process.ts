// The functions with no socket in between, on a world's table and its clock.
import { createApp } from '../../functions/app.ts';
import { SECRET, TOKEN } from '../support/bin.ts';
import { signature } from './api.ts';

/** One function instance, with a cold cache. */
export function functionsOn(world, options = {}, store = world.store()) {
  const report = (error) => world.reported.push(error);
  const app = createApp({
    token: TOKEN,
    webhookSecret: SECRET,
    ...options,
    store: () => store,
    report,
  });

  async function send(method, path, headers, body) {
    const response = await app.request(path, { method, headers, body });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.includes('json');
    return { status: response.status, text, body: isJson && JSON.parse(text) };
  }
  const as = (token) => (method, path, body) =>
    send(method, path, { authorization: `Bearer ${token}` }, JSON.stringify(body));
  /** With no cluster, it sends only what Standard Webhooks specifies. */
  const signing = (secret, cluster) => (name, body) => {
    const text = JSON.stringify(body);
    const headers = signature(text, { secret, at: new Date(world.clock.now()) });
    if (cluster) headers['herdwick-cluster'] = cluster;
    return send('POST', `/v1/rm/${name}`, headers, text);
  };
  return { store, send, as, signing, admin: as(TOKEN) };
}

export const specOf = (cluster = 'default') => ({ cluster, roles: { web: { command: 'x' } } });
