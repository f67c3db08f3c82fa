import { expect, test } from 'vitest';
import { followLogs, readLogs } from '../../lib/client/log-pages.ts';
import { follow } from '../../lib/client/follow.ts';
import { entry, status } from '../cli/views.ts';
import { problem, refused, scripted } from './scripted.ts';

async function all<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const list: Item[] = [];
  for await (const item of items) list.push(item);
  return list;
}

const page = (...versions: number[]): object => ({
  history: versions.map((version) => entry({ version })),
  next: versions.at(-1)?.toString(),
});

test('it holds on history from the last version, and outlasts an outage', async () => {
  const ended = status({ version: 6, state: 'stopped' });
  const { client, requests } = scripted([refused(), page(6), ended]);
  const outages: string[] = [];
  const updates = await all(
    follow(client, status({ version: 5 }), { onOutage: ({ kind }) => outages.push(kind) }),
  );
  expect(updates.map((update) => update.status.state)).toEqual(['running', 'stopped']);
  expect(outages).toEqual(['unavailable']);
  expect(requests[1]?.url).toMatch(/history\?after=5&waitMs=\d+/);
});

test('each entry comes once, with the status that includes it', async () => {
  const ended = status({ version: 4, state: 'stopped' });
  const { client } = scripted([page(1), page(2, 3), page(3), ended, page(3, 4)]);
  const updates = await all(follow(client, status({ version: 2 }), { historyAfter: 0 }));
  expect(updates.map(({ entries }) => entries.map(({ version }) => version))).toEqual([
    [1, 2],
    [3, 4],
  ]);
});

test('an app that is destroyed meanwhile is an error, not an outage', async () => {
  const { client } = scripted([problem('not-found')]);
  await expect(all(follow(client, status()))).rejects.toMatchObject({ kind: 'not-found' });
});

test('an abort ends it quietly in the middle of a hold', async () => {
  const controller = new AbortController();
  const { client } = scripted(() => new Promise(() => controller.abort()));
  expect(await all(follow(client, status(), { signal: controller.signal }))).toHaveLength(1);
});

const logs = (next: string, ...texts: string[]): object => ({
  logs: texts.map((text) => ({ text })),
  next,
});

test('a tail too long for one answer is read to its end', async () => {
  const { client, requests } = scripted([logs('a', 'x'.repeat(90_000)), logs('b', 'the end')]);
  const page = await readLogs(client, 'shop', {});
  expect([page.logs.length, page.logs.at(-1)?.text, page.next]).toEqual([2, 'the end', 'b']);
  expect(requests[1]?.url).toMatch(/after=a$/);
});

test('logs are read once more after the run has ended', async () => {
  const { client, requests } = scripted([
    status(),
    logs('a', 'first'),
    problem('no-answer'),
    logs('b'),
    status({ state: 'succeeded' }),
    logs('c', 'last'),
    logs('c'),
  ]);
  const pages = await all(followLogs(client, 'shop', { role: 'web' }, {}));
  expect(pages.flatMap((page) => page.logs.map(({ text }) => text))).toEqual(['first', 'last']);
  expect(requests[5]?.url).toMatch(/role=web&after=b&waitMs=0$/);
});
