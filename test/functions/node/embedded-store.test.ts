import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ListTablesCommand } from '@aws-sdk/client-dynamodb';
import { expect, it, onTestFinished } from 'vitest';
import { openEmbeddedStore } from '../../../functions/node/embedded-store.ts';
import { clientFor } from '../../support/dynamo.ts';

it('answers its own client, and no other on the machine', async () => {
  const dir = mkdtempSync(join(tmpdir(), 'herdwick-'));
  const store = await openEmbeddedStore(dir);
  const stranger = clientFor(`http://127.0.0.1:${(await store.client.config.endpoint()).port}`);
  onTestFinished(async () => {
    stranger.destroy();
    await store.close();
    rmSync(dir, { recursive: true });
  });

  expect((await store.client.send(new ListTablesCommand())).TableNames).toEqual([]);
  await expect(stranger.send(new ListTablesCommand())).rejects.toMatchObject({
    $metadata: { httpStatusCode: 403 },
  });
});
