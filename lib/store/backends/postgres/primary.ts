// One life of one primary: its connections, and the rule that nothing is shown or acknowledged
// before the synchronous standby has it. docs/internals/postgres-store.md gives the reasons.
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { Outage } from '../../table.ts';
import { inTime } from '../deadline.ts';
import { configOf, factsOf, type ServerFacts } from './probe.ts';
import { parseSnapshot, Replicated } from './replicated.ts';
import type { Host } from './url.ts';

/**
 * How long a read may rely on the last acknowledged write. An acknowledged write shows that the
 * standby had not been promoted, and reads rely on that for this long. A promoted server gets no
 * write for as long, so a deposed one shows nothing stale.
 */
const LEASE_MS = 500;

/** PostgreSQL allows 100 by default, for all function servers together. */
export const CONNECTIONS = 10;

/** The server's or the role's own defaults could weaken a commit, or hide the warning about one. */
const sessionSettings = (timeoutMs: number): string => `
  set synchronous_commit = on; set client_min_messages = warning;
  set default_transaction_isolation = 'read committed'; set statement_timeout = ${timeoutMs};
  set tcp_keepalives_idle = 15; set tcp_keepalives_interval = 5; set tcp_keepalives_count = 3`;

/** PostgreSQL's error code for a table that does not exist. */
export const UNDEFINED_TABLE = '42P01';
/** What the loser gets when two create the table at once. */
const MADE_MEANWHILE = ['23505', '42P07', '42710'];

/** One SQL statement, with its parameters. */
export interface Statement {
  /** It is prepared under this name, once on each connection. */
  name?: string;
  text: string;
  values?: unknown[];
}

/** The statements by which a `Primary` makes the table, and proves that it can write. */
export interface Schema {
  create: Statement;
  /** A write that always changes a row, and no item. */
  touch: Statement;
}

/**
 * The error for a server that has restarted since it was found, or is another at the same address.
 */
export class Replaced extends Outage {
  constructor({ name }: Host) {
    super(`PostgreSQL at ${name} has restarted or been replaced`);
  }
}

/** The error for a primary whose synchronous standby does not acknowledge writes. */
export class Unreplicated extends Outage {
  constructor({ name }: Host) {
    super(`PostgreSQL at ${name} has no answer from a synchronous standby`);
  }
}

/** The connections to one primary, from when it is found until it restarts or is replaced. */
export class Primary {
  readonly #sockets = new Set<Socket>();
  readonly #pool: pg.Pool;
  readonly #checked = new WeakSet<pg.PoolClient>();
  /** The connections that are in use, and since when. */
  readonly #busy = new Map<pg.PoolClient, number>();
  readonly #replicated = new Replicated();
  readonly #writableAt: number;
  /** When the latest write that has been acknowledged was sent. */
  #confirmedAt = -Infinity;
  #confirming?: Promise<unknown>;

  constructor(
    readonly host: Host,
    public facts: ServerFacts,
    private readonly schema: Schema,
    private readonly timeoutMs: number,
    onBroken: () => void,
  ) {
    this.#writableAt = facts.timeline > 1 ? performance.now() + LEASE_MS : 0;
    const limits = { max: CONNECTIONS, connectionTimeoutMillis: timeoutMs };
    this.#pool = new pg.Pool({ ...configOf(host, this.#sockets), ...limits })
      // A connection that breaks while in use fails its query, and would also end the process.
      .on('connect', (client) => client.on('error', () => {}))
      .on('error', onBroken);
  }

  /** The statement gives at least one row, with `pg_current_snapshot()` as `snapshot`. */
  async read<Row>(statement: Statement): Promise<Row[]> {
    const began = performance.now();
    const rows = await this.query<Row & { snapshot: string }>(statement);
    const leased = began < this.#confirmedAt + LEASE_MS;
    if (!leased || !this.#replicated.covers(parseSnapshot(rows[0]!.snapshot))) await this.confirm();
    return rows;
  }

  /** Says whether the statement changed a row. If not, nothing is confirmed, as nothing was logged. */
  async write({ name, text, values }: Statement): Promise<boolean> {
    if (performance.now() < this.#writableAt) await sleep(this.#writableAt - performance.now());
    const sentAt = performance.now();
    const [row] = await this.query<{ changed: boolean; id: string; snapshot: string }>({
      name,
      values,
      text: `with changes as (${text} returning 1) select count(*) > 0 as changed,
        pg_current_xact_id_if_assigned() as id, pg_current_snapshot() as snapshot from changes`,
    });
    if (!row?.changed) return false;
    this.#replicated.add(Number(row.id), parseSnapshot(row.snapshot));
    this.#confirmedAt = Math.max(this.#confirmedAt, sentAt);
    return true;
  }

  /** Returns once the standby has all that has been visible so far. Callers share the writes. */
  async confirm(): Promise<void> {
    for (const asked = performance.now(); this.#confirmedAt < asked;) {
      await (this.#confirming ??= inTime(this.write(this.schema.touch), this.timeoutMs).finally(
        () => (this.#confirming = undefined),
      ));
    }
  }

  /** Creates the table if it is missing. What it gives may be on the primary alone. */
  async query<Row>(statement: Statement): Promise<Row[]> {
    try {
      return await this.send<Row>(statement);
    } catch (error) {
      if ((error as pg.DatabaseError).code !== UNDEFINED_TABLE) throw error;
    }
    await this.send(this.schema.create).catch((error: pg.DatabaseError) => {
      if (!MADE_MEANWHILE.includes(error.code ?? '')) throw error;
    });
    return this.send<Row>(statement);
  }

  /**
   * It has no deadline. A commit that waits for the standby keeps its server process even if we hang
   * up, so it keeps its place in the pool too, or an outage would use up the server's connections.
   */
  async send<Row>(statement: Statement): Promise<Row[]> {
    const client = await this.#pool.connect();
    let cancelled = false;
    // The source file tells this warning from others in any language.
    const onNotice = ({ file }: { file?: string }): void =>
      void (cancelled ||= file === 'syncrep.c');
    client.on('notice', onNotice);
    this.#busy.set(client, performance.now());
    let sound = false;
    try {
      if (!this.#checked.has(client)) await this.#check(client);
      const { rows } = await client.query(statement);
      if (cancelled) throw new Unreplicated(this.host);
      sound = true;
      return rows;
    } finally {
      client.off('notice', onNotice);
      if (this.#busy.delete(client)) client.release(!sound);
    }
  }

  /** Gives up on connections that have gone silent, although the server is well. */
  dropOverdue(): void {
    for (const [client, since] of this.#busy) {
      if (performance.now() < since + this.timeoutMs) continue;
      this.#busy.delete(client);
      client.release(true);
    }
  }

  /** Calls that are under way fail at once. */
  close(): void {
    void this.#pool.end();
    for (const socket of this.#sockets) socket.destroy();
  }

  /** What is known to be replicated holds for one life only: the next may use the same ids again. */
  async #check(client: pg.PoolClient): Promise<void> {
    await client.query(sessionSettings(this.timeoutMs));
    if ((await factsOf(client)).life !== this.facts.life) throw new Replaced(this.host);
    this.#checked.add(client);
  }
}
