// What a PostgreSQL server says of itself, and the words for a call to it that has failed.
import { Socket } from 'node:net';
import pg from 'pg';
import { Outage } from '../../table.ts';
import { inTime } from '../deadline.ts';
import type { Host } from './url.ts';

/** A server's role and identity, by which the primary is told from a standby or a deposed one. */
export interface ServerFacts {
  standby: boolean;
  /** The same on a primary and its standbys. */
  system: string;
  /** It rises with each promotion. A standby gives 0. */
  timeline: number;
  /** It changes with each start and each promotion. */
  life: string;
  /** One of our commits has long been waiting for a synchronous standby. */
  stalled: boolean;
}

/**
 * The query for a server's facts, which any role may make. `pg_stat_replication` would need a
 * grant.
 */
const FACTS = `
  select standby, system, timeline, concat_ws(' ', system, timeline, started) as life, stalled
  from (select pg_is_in_recovery() as standby) as role, lateral (select
    (select system_identifier::text from pg_control_system()) as system,
    extract(epoch from pg_postmaster_start_time()) as started,
    case when standby then 0
      else ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int end as timeline,
    exists (select from pg_stat_activity where wait_event = 'SyncRep' and usename = current_user
      and query_start < clock_timestamp() - interval '250 ms') as stalled) as server`;

/** Asks a connected server for its facts. */
export async function factsOf(client: pg.ClientBase): Promise<ServerFacts> {
  return (await client.query<ServerFacts>(FACTS)).rows[0]!;
}

/**
 * Returns the settings for a connection to a host. The sockets are ours, as `pg` would wait for
 * ever for a silent server to say goodbye.
 */
export function configOf({ connectionString }: Host, sockets: Set<Socket>): pg.ClientConfig {
  return {
    connectionString,
    fallback_application_name: 'herdwick',
    keepAlive: true,
    keepAliveInitialDelayMillis: 5_000,
    stream() {
      const socket = new Socket();
      sockets.add(socket.once('close', () => sockets.delete(socket)));
      return socket;
    },
  };
}

/**
 * Returns a host's facts. It asks on a connection of its own, since all of the pool's may be
 * waiting.
 */
export async function probe(
  host: Host,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<ServerFacts> {
  const sockets = new Set<Socket>();
  const hangUp = (): void => sockets.forEach((socket) => socket.destroy());
  const client = new pg.Client(configOf(host, sockets)).on('error', () => {});
  signal.addEventListener('abort', hangUp);
  try {
    const asked = client.connect().then(() => factsOf(client));
    const facts = await inTime(asked, timeoutMs);
    void client.end();
    return facts;
  } finally {
    signal.removeEventListener('abort', hangUp);
    hangUp();
  }
}

const WORDS: Record<string, string> = {
  ECONNREFUSED: 'refuses connections',
  '25006': 'is read-only',
  '28000': 'does not admit the user',
  '28P01': 'refuses the password',
  '3D000': 'has no such database',
  '3F000': 'denies the user a schema',
  '42501': 'denies the user a right, such as to create or use the table',
  '42703': "has a table that is not Herdwick's",
  '53100': 'has a full disk',
  '53300': 'has too many connections',
  '57014': 'did not answer in time',
  '57P03': 'is starting or stopping',
};

/**
 * Returns the words for a failed call. They give its code and never its message, which can quote
 * the URL's parts or an item.
 */
export function faultOf({ name }: Host, error: unknown): string {
  if (error instanceof Outage) return `${name} did not answer in time`;
  const { code, message } = error as NodeJS.ErrnoException;
  if (code === '28000' && /no encryption|SSL off/.test(message)) {
    return `${name} does not admit the user without TLS, which sslmode turns on (${code})`;
  }
  if (code && /CERT|UNABLE_TO_VERIFY/.test(code)) {
    return `${name} has a certificate that cannot be verified (${code})`;
  }
  if (code) return `${name} ${WORDS[code] ?? 'failed'} (${code})`;
  if (/password must be/.test(message)) return `${name} wants a password`;
  if (/does not support SSL/.test(message)) return `${name} does not offer TLS`;
  return `${name} ${/timeout/.test(message) ? 'did not answer in time' : 'closed the connection'}`;
}
