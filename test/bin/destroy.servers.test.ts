import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { box } from './workers.ts';

test("a destroyed app's output leaves the disk as other runs end, and a kept app's stays", async () => {
  const { client, data } = await box.serve();
  const run = async (name) => {
    await client.apply({ name, roles: { job: { command: `echo ${name}`, restart: 'never' } } });
    await expect.poll(async () => (await client.status(name)).state).toBe('succeeded');
  };
  const folder = join(data, 'driver/containers');
  const outputs = () =>
    readdirSync(folder)
      .map((id) => readFileSync(join(folder, id, 'stdout'), 'utf8').trim())
      .sort();

  await run('kept');
  await run('destroyed');
  expect(outputs()).toEqual(['destroyed', 'kept']);
  await client.destroy('destroyed');
  await run('later');
  await expect.poll(outputs).toEqual(['kept', 'later']);
});
