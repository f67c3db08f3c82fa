// Hadoop tokens for containers, through the built `herdwick`.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { readCredentials, writeCredentials } from '../../../lib/drivers/yarn/hadoop/credentials.ts';
import type { SharedYarn } from '../../drivers/yarn/cluster.ts';
import { freshTokens, leaksIn } from '../../support/tokens.ts';
import { allViews, filesUnder, wholeStore } from '../shipping.ts';
import { box } from '../workers.ts';
import { inBox, Site, sleepers } from './site.ts';

/** Puts new tokens in the file that the sandbox's sidecars read. */
export function replaceTokens() {
  const tokens = freshTokens();
  const path = (box.env.HADOOP_TOKEN_FILE_LOCATION = join(box.dir, 'tokens'));
  writeFileSync(`${path}.new`, writeCredentials(tokens.file));
  renameSync(`${path}.new`, path);
  return tokens;
}

/** What the RM and the NMs serve of a live app's containers, and of themselves. */
export async function servedByYarn(shared: SharedYarn, client): Promise<string> {
  const get = async (url: string) => (await shared.yarn.page(url)).toString('latin1');
  const [{ id: app }] = await shared.liveApps();
  const rm = shared.yarn.web;
  const urls = new Set([
    ...['', '/appattempts'].map((path) => `${rm}/ws/v1/cluster/apps/${app}${path}`),
    ...[`/cluster/app/${app}`, '/jmx', '/conf'].map((path) => rm + path),
  ]);
  for (const { id, logUrl } of await client.all('app', 'containers', {}, {})) {
    const { origin } = new URL(logUrl);
    const api = `${origin}/ws/v1/node/containers/${id}`;
    const names = [...(await get(`${api}/logs`)).matchAll(/"fileName":"([^"]+)"/g)];
    expect(names.map(([, name]) => name)).toContain('launch_container.sh');
    for (const url of [api, ...names.map(([, name]) => `${api}/logs/${name}`)]) urls.add(url);
    for (const path of ['/ws/v1/node/apps', `/node/container/${id}`, '/jmx'])
      urls.add(origin + path);
  }
  return (await Promise.all([...urls].map(get))).join('\n');
}

/** All that Herdwick shows, prints or keeps. It ends the server, to open its store. */
export async function keptByHerdwick(server, sidecars): Promise<string> {
  const views = await allViews(server.client, 'app');
  server.child.kill('SIGKILL');
  await server.ended;
  const printed = [server, ...sidecars].flatMap(({ stdout, stderr }) => [stdout, stderr]);
  const folders = sidecars.map((_, index) => join(box.dir, `sidecar-${index + 1}`));
  // A sidecar that has nothing to keep makes no folder.
  const files = [server.data, ...folders.filter(existsSync)].map(filesUnder);
  return [views, ...printed, ...files, await wholeStore(server.data)].join('\n');
}

export async function passesTokensOn(shared: SharedYarn): Promise<void> {
  const first = replaceTokens();
  const site = await Site.open(shared);
  const command = inBox(`exec node '${join(import.meta.dirname, '../token-reader.js')}'`);
  const copy = async (name: string) => {
    const path = join(box.dir, name);
    await expect.poll(() => existsSync(path)).toBe(true);
    const credentials = readCredentials(readFileSync(path));
    credentials.secrets.delete('herdwick.launch');
    return credentials;
  };
  await site.client.apply(sleepers(1, { command }));
  expect(await copy('web-0.0')).toEqual(first.passed);

  const second = replaceTokens();
  await site.client.apply(sleepers(2, { command }));
  expect([await copy('web-0.1'), await copy('web-1.0')]).toEqual([second.passed, second.passed]);
  await expect.poll(async () => (await site.status()).settled).toBe(true);

  const served = await servedByYarn(shared, site.client);
  const kept = await keptByHerdwick(site.server, [site.sidecar]);
  expect(leaksIn(served + kept, first.file, second.file)).toEqual([]);
}
