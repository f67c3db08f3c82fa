import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { sameSecret } from '../../lib/protocol/signing.ts';

export interface EmbeddedStore {
  client: DynamoDBClient;
  close(): Promise<void>;
}

/** dynalite on disk, reached through the same SDK code as DynamoDB. */
export async function openEmbeddedStore(path: string): Promise<EmbeddedStore> {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  const server = dynalite({ path, createTableMs: 0 });

  // dynalite checks no signature, and whoever can write to the store can start programs. So it
  // answers only to an access key that never leaves this process.
  const accessKeyId = randomBytes(24).toString('hex');
  const [handle] = server.listeners('request') as RequestListener[];
  server.removeAllListeners('request').on('request', (request, response) => {
    const offered = /Credential=(\w+)\//.exec(request.headers.authorization ?? '')?.[1] ?? '';
    if (!sameSecret(offered, accessKeyId)) return void response.writeHead(403).end();
    handle?.(request, response);
    // Its listener throws, which would end the process when a call is given up half-way.
    request.removeAllListeners('error');
  });
  // Closing an idle connection just as the SDK reuses it would fail a call.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const client = new DynamoDBClient({
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    region: 'local',
    credentials: { accessKeyId, secretAccessKey: 'unchecked' },
    // These would otherwise come from the user's own AWS settings.
    defaultsMode: 'standard',
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
  });
  const close = async (): Promise<void> => {
    client.destroy();
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  };
  return { client, close };
}
