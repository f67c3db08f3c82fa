// Real servers that speak DynamoDB's protocol, on loopback.
import { once } from 'node:events';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';

/** The settings that send the AWS SDK to `endpoint`, and nowhere else. */
export function awsEnv(endpoint) {
  return {
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: 'us-east-1',
    AWS_ACCESS_KEY_ID: 'dummy',
    AWS_SECRET_ACCESS_KEY: 'dummy',
    AWS_EC2_METADATA_DISABLED: 'true',
  };
}

export function clientFor(endpoint, options = {}) {
  const credentials = { accessKeyId: 'dummy', secretAccessKey: 'dummy' };
  return new DynamoDBClient({ endpoint, region: 'us-east-1', credentials, ...options });
}

/** In this process, and in memory unless `path` is given. */
export async function startDynalite({ path } = {}) {
  const server = dynalite({ path, createTableMs: 0 });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = async () => {
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  };
  return { endpoint: `http://127.0.0.1:${server.address().port}`, close };
}
