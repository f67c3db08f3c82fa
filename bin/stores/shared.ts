// The store that the environment names for `serve`, `backup` and `restore`, in place of the embedded
// one. Each client library is loaded only when it is wanted, as it takes much memory and time.
import { CliError, EXIT } from '../../lib/cli/exit.ts';
import type { WholeBackend } from '../../lib/store/backup/whole-table.ts';
import { WHOLE_TABLE_TIMEOUT_MS } from '../../lib/store/limits.ts';
import type { Backend } from '../../lib/store/table.ts';
import type { Closers } from '../closers.ts';

export interface SharedStore {
  /** For messages. It holds no secret. */
  place: string;
  open(closers: Closers): Promise<Backend>;
  /** For a backup or a restore. */
  openWhole(closers: Closers): Promise<WholeBackend>;
}

export async function sharedStore(): Promise<SharedStore | undefined> {
  const table = process.env.HERDWICK_TABLE || undefined;
  const url = process.env.HERDWICK_STORE || undefined;
  if (table && url) {
    throw new CliError('Set HERDWICK_STORE or HERDWICK_TABLE, and not both.', EXIT.usage);
  }
  return url ? inPostgres(url) : table ? inDynamoDb(table) : undefined;
}

async function inDynamoDb(table: string): Promise<SharedStore> {
  const { backendOf, wholeBackendOf } = await import('./dynamodb.ts');
  return {
    place: `the table ${table}`,
    open: async (closers) => backendOf(closers, table),
    openWhole: (closers) => wholeBackendOf(closers, table),
  };
}

async function inPostgres(url: string): Promise<SharedStore> {
  const { hostsOf } = await import('../../lib/store/backends/postgres/url.ts');
  const { PostgresBackend } = await import('../../lib/store/backends/postgres/backend.ts');
  let hosts;
  try {
    hosts = hostsOf(url);
  } catch (error) {
    throw new CliError((error as Error).message, EXIT.usage);
  }
  const open = async (closers: Closers, timeoutMs?: number): Promise<WholeBackend> => {
    const backend = new PostgresBackend(hosts, { timeoutMs });
    closers.add(() => backend.close());
    return backend;
  };
  return {
    place: `PostgreSQL at ${hosts.map(({ name }) => name).join(', ')}`,
    open,
    openWhole: (closers) => open(closers, WHOLE_TABLE_TIMEOUT_MS),
  };
}
