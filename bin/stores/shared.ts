// The store that the environment names for `serve`, `backup` and `restore`, in place of the embedded
// one. Each client library is loaded only when it is wanted, as it takes much memory and time.
import { CliError, EXIT } from '../../lib/cli/exit.ts';
import type { WholeBackend } from '../../lib/store/backup/whole-table.ts';
import { WHOLE_TABLE_TIMEOUT_MS } from '../../lib/store/limits.ts';
import type { Backend } from '../../lib/store/table.ts';
import type { Closers } from '../closers.ts';
import { asUsage } from '../flag-values.ts';

/** A restore writes as fast as it is allowed to, so DynamoDB may throttle it for a while. */
const MAX_ATTEMPTS = 10;

/** A store that several servers can use at once: PostgreSQL or DynamoDB. */
export interface SharedStore {
  /** Names the store in messages. It holds no secret. */
  label: string;
  open(closers: Closers): Promise<Backend>;
  /** Opens it with the calls and the longer patience that a backup or a restore needs. */
  openWhole(closers: Closers): Promise<WholeBackend>;
}

/** Returns the store of HERDWICK_STORE or HERDWICK_TABLE, or undefined if neither is set. */
export async function sharedStore(): Promise<SharedStore | undefined> {
  const table = process.env.HERDWICK_TABLE || undefined;
  const url = process.env.HERDWICK_STORE || undefined;
  if (table && url) {
    throw new CliError('Set HERDWICK_STORE or HERDWICK_TABLE, and not both.', EXIT.usage);
  }
  return url ? inPostgres(url) : table ? inDynamoDb(table) : undefined;
}

async function inDynamoDb(table: string): Promise<SharedStore> {
  const { DynamoDBClient } = await import('@aws-sdk/client-dynamodb');
  const { DynamoDbBackend } = await import('../../lib/store/backends/dynamodb.ts');
  const { WholeDynamoDbBackend } = await import('../../lib/store/backends/dynamodb-whole.ts');
  return {
    label: `the table ${table}`,
    async open(closers) {
      const client = new DynamoDBClient();
      closers.add(() => client.destroy());
      return new DynamoDbBackend(client, table);
    },
    async openWhole(closers) {
      const client = new DynamoDBClient({ maxAttempts: MAX_ATTEMPTS });
      closers.add(() => client.destroy());
      // The store would name only the kind of this error, which is "Error".
      await client.config.region().catch(() => {
        throw new CliError(`Set AWS_REGION to the region of the table ${table}.`, EXIT.usage);
      });
      return new WholeDynamoDbBackend(client, table);
    },
  };
}

async function inPostgres(url: string): Promise<SharedStore> {
  const { hostsOf } = await import('../../lib/store/backends/postgres/url.ts');
  const { PostgresBackend } = await import('../../lib/store/backends/postgres/backend.ts');
  const hosts = asUsage(() => hostsOf(url));
  const open = async (closers: Closers, timeoutMs?: number): Promise<WholeBackend> => {
    const backend = new PostgresBackend(hosts, { timeoutMs });
    closers.add(() => backend.close());
    return backend;
  };
  return {
    label: `PostgreSQL at ${hosts.map(({ name }) => name).join(', ')}`,
    open,
    openWhole: (closers) => open(closers, WHOLE_TABLE_TIMEOUT_MS),
  };
}
