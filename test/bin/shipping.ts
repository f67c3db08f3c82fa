// Secrets and the shipping example through the built `herdwick`, for any driver.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inflateRawSync } from 'node:zlib';
import { expect } from 'vitest';
import { openEmbeddedStore } from '../../bin/stores/embedded.ts';
import { ROOT } from '../support/bin.ts';
import { box, json } from './workers.ts';

export const GREETER = join(ROOT, 'examples/shipping/greeter.yaml');

/** Gives a new value to a secret in the default folder. */
export function setSecret(app: string, name: string): string {
  const folder = join(box.dir, '.config/herdwick/secrets', app);
  const value = `hush-${crypto.randomUUID()}`;
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), `${value}\n`);
  return value;
}

export async function greeter(): Promise<(password: string) => Promise<string | number>> {
  const printed = async () => (await box.herdwick('logs', 'greeter')).stdout;
  await expect.poll(printed).toContain('Listening at');
  const url = (await printed()).match(/http:\S+/g).at(-1);
  return async (password) => {
    const response = await fetch(url, { headers: { authorization: `Bearer ${password}` } });
    return response.ok ? response.text() : response.status;
  };
}

/** Everything that the API says of an app. */
export async function allViews(client, app: string): Promise<string> {
  const lists = ['instances', 'containers', 'messages'].map((list) =>
    client.all(app, list, {}, {}),
  );
  const views = [client.status(app), json('history', app), json('logs', app), ...lists];
  return JSON.stringify(await Promise.all(views));
}

/** Every item of a server that has ended, with what is compressed in them unpacked. */
export async function wholeStore(data: string): Promise<string> {
  const backend = await openEmbeddedStore(data);
  try {
    const texts = [];
    for await (const key of backend.keys()) {
      for (const value of Object.values(await backend.get(key))) {
        texts.push(value instanceof Uint8Array ? inflateRawSync(value) : value);
      }
    }
    return texts.join('\n');
  } finally {
    await backend.close();
  }
}

/** The text of every file under `dir`, but for what programs themselves printed. */
export function filesUnder(dir: string): string {
  return readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && !['stdout', 'stderr'].includes(entry.name))
    .map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1'))
    .join('\n');
}
