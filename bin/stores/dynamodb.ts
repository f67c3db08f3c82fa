// A table in DynamoDB, by the AWS SDK's usual settings. Import this file only when one is wanted.
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { CliError, EXIT } from '../../lib/cli/exit.ts';
import { DynamoDbBackend } from '../../lib/store/backends/dynamodb.ts';
import { WholeDynamoDbBackend } from '../../lib/store/backends/dynamodb-whole.ts';
import type { WholeBackend } from '../../lib/store/backup/whole-table.ts';
import type { Backend } from '../../lib/store/table.ts';
import type { Closers } from '../closers.ts';

/** A restore writes as fast as it is let, so DynamoDB may throttle it for a while. */
const MAX_ATTEMPTS = 10;

export function backendOf(closers: Closers, table: string): Backend {
  const client = new DynamoDBClient();
  closers.add(() => client.destroy());
  return new DynamoDbBackend(client, table);
}

export async function wholeBackendOf(closers: Closers, table: string): Promise<WholeBackend> {
  const client = new DynamoDBClient({ maxAttempts: MAX_ATTEMPTS });
  closers.add(() => client.destroy());
  // The store would name only the kind of this error, which is "Error".
  await client.config.region().catch(() => {
    throw new CliError(`Set AWS_REGION to the region of the table ${table}.`, EXIT.usage);
  });
  return new WholeDynamoDbBackend(client, table);
}
