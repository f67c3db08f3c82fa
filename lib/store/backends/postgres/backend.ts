// The store in one table of PostgreSQL. Import this file only when that is wanted, as it loads `pg`.
import pg from 'pg';
import type { WholeBackend } from '../../backup/whole-table.ts';
import { type Condition, holds, NO_ITEM, type Update, updated } from '../../conditions.ts';
import type { Item, Key } from '../../item.ts';
import { CALL_TIMEOUT_MS } from '../../limits.ts';
import { Outage, type Page, type Written } from '../../table.ts';
import { decode, encode } from '../embedded/encoding.ts';
import { Finder } from './finder.ts';
import { type Primary, type Statement, UNDEFINED_TABLE } from './primary.ts';
import type { Host } from './url.ts';

/** A page ends after so many items, or with the one that takes it past so many bytes. */
const PAGE_ITEMS = 1_000;
const PAGE_BYTES = 1024 * 1024;

const DELETES_AT_ONCE = 500;

/** Keys are bytes, so no collation can reorder them, and no encoding can refuse them. */
const statementsFor = (table: string) =>
  ({
    create: `create table if not exists ${table} (
      pk bytea, sk bytea, item bytea not null, primary key (pk, sk))`,
    get: `select pg_current_snapshot() as snapshot,
      (select item from ${table} where pk = $1 and sk = $2) as item`,
    page: `select pg_current_snapshot() as snapshot, item from (select) as always left join (
        select sk, item, sum(length(item)) over (order by sk) - length(item) as before from (
          select sk, item from ${table} where pk = $1 and sk > $2 order by sk limit $3) as first
      ) as page on before < ${PAGE_BYTES} order by sk`,
    keys: `select pk, sk from ${table} where (pk, sk) > ($1, $2) order by pk, sk limit ${PAGE_ITEMS}`,
    insert: `insert into ${table} values ($1, $2, $3) on conflict do nothing`,
    put: `insert into ${table} values ($1, $2, $3) on conflict (pk, sk) do update set item = $3`,
    replace: `update ${table} set item = $4 where pk = $1 and sk = $2 and item = $3`,
    remove: `delete from ${table} where pk = $1 and sk = $2 and item = $3`,
    delete: `delete from ${table} where (pk, sk) in (select * from unnest($1::bytea[], $2::bytea[]))`,
    settings: `select current_setting('synchronous_standby_names') as standbys,
      current_setting('fsync') as fsync`,
    whereabouts: `select current_database() as database, relnamespace::regnamespace::text as schema
      from pg_class where oid = ${pg.escapeLiteral(table)}::regclass`,
  }) as const;

type Statements = ReturnType<typeof statementsFor>;

const bytes = (text: string): Buffer => Buffer.from(text);
const columnsOf = ({ pk, sk }: Key): Buffer[] => [bytes(pk), bytes(sk)];

/** No item has an empty key, so that row is free for the writes that confirm reads. */
const NO_KEY: Key = { pk: '', sk: '' };

/** The back end that keeps items as rows, on whichever of the hosts is the primary. */
export class PostgresBackend implements WholeBackend {
  readonly #statements: Statements;
  readonly #finder: Finder;
  readonly #timeoutMs: number;

  /** It connects at the first call. */
  constructor(hosts: Host[], { table = 'herdwick', timeoutMs = CALL_TIMEOUT_MS } = {}) {
    this.#statements = statementsFor(pg.escapeIdentifier(table));
    this.#timeoutMs = timeoutMs;
    const touch = this.#sql('put', ...columnsOf(NO_KEY), bytes(''));
    this.#finder = new Finder(hosts, { create: this.#sql('create'), touch }, timeoutMs);
  }

  get(key: Key): Promise<Item | undefined> {
    return this.#finder.call(async (primary) => {
      const [row] = await primary.read<{ item: Buffer | null }>(
        this.#sql('get', ...columnsOf(key)),
      );
      return row?.item ? decode(row.item) : undefined;
    });
  }

  put(item: Item, when?: Condition): Promise<Written> {
    return this.#finder.call(async (primary) => {
      if (when && when !== NO_ITEM) {
        return { written: !!(await this.#swap(primary, item, when, () => item)), sends: 1 };
      }
      const put = this.#sql(when ? 'insert' : 'put', ...columnsOf(item), encode(item));
      const written = await primary.write(put);
      if (!written) await primary.confirm();
      return { written, sends: 1 };
    });
  }

  update(key: Key, update: Update, when?: Condition): Promise<Item | undefined> {
    return this.#finder.call(
      async (primary) =>
        (await this.#swap(primary, key, when, (old) => updated(key, old, update)))?.item,
    );
  }

  async delete(key: Key, when?: Condition): Promise<Written> {
    if (!when) return this.deleteMany([key]).then(() => ({ written: true, sends: 1 }));
    const done = await this.#finder.call((primary) =>
      this.#swap(primary, key, when, () => undefined),
    );
    return { written: !!done, sends: 1 };
  }

  async deleteMany(keys: Key[]): Promise<void> {
    for (let from = 0; from < keys.length; from += DELETES_AT_ONCE) {
      const some = keys.slice(from, from + DELETES_AT_ONCE);
      const [pks, sks] = [some.map(({ pk }) => bytes(pk)), some.map(({ sk }) => bytes(sk))];
      await this.#finder.call(async (primary) => {
        if (!(await primary.write(this.#sql('delete', pks, sks)))) await primary.confirm();
      });
    }
  }

  async page(pk: string, after: string, limit = PAGE_ITEMS): Promise<Page> {
    const page = this.#sql('page', bytes(pk), bytes(after), limit);
    const rows = await this.#finder.call((primary) => primary.read<{ item: Buffer | null }>(page));
    const found = rows.flatMap(({ item }) => (item ? [item] : []));
    const size = found.reduce((sum, { length }) => sum + length, 0);
    const items = found.map(decode);
    const full = items.length === limit || size >= PAGE_BYTES;
    return { items, next: full ? items.at(-1)?.sk : undefined };
  }

  /** A table that is missing has none, and is not created. */
  async *keys(): AsyncGenerator<Key> {
    for (let after = columnsOf(NO_KEY); ;) {
      const rows = await this.#finder.call(async (primary) => {
        const found = await primary
          .send<{ pk: Buffer; sk: Buffer }>(this.#sql('keys', ...after))
          .catch((error: pg.DatabaseError) => {
            if (error.code !== UNDEFINED_TABLE) throw error;
          });
        if (found) await primary.confirm();
        return found ?? [];
      });
      for (const { pk, sk } of rows) yield { pk: pk.toString(), sk: sk.toString() };
      const last = rows[PAGE_ITEMS - 1];
      if (!last) return;
      after = [last.pk, last.sk];
    }
  }

  async risk(): Promise<string | undefined> {
    return this.#finder.call(async (primary) => {
      const [row] = await primary.send<{ standbys: string; fsync: string }>(this.#sql('settings'));
      const server = `PostgreSQL at ${primary.host.name}`;
      if (row?.fsync !== 'on') return `${server} has fsync off, so a power cut can damage it`;
      if (row.standbys.trim()) return undefined;
      return `replication of ${server} is not synchronous, so a failover can lose acknowledged changes`;
    });
  }

  /** The timeline tells a promoted standby from an old primary that has gone on without it. */
  async identity(): Promise<string> {
    return this.#finder.call(async (primary) => {
      const [row] = await primary.query<{ database: string; schema: string }>(
        this.#sql('whereabouts'),
      );
      const { system, timeline } = primary.facts;
      return `PostgreSQL (system ${system}, timeline ${timeline}, database ${row?.database}, schema ${row?.schema})`;
    });
  }

  close(): Promise<void> {
    return this.#finder.close();
  }

  /**
   * Judges the condition here, and writes only if the row is still as it was read. So a condition
   * means just what it means on the embedded store. It gives nothing if the condition does not hold.
   */
  async #swap(
    primary: Primary,
    key: Key,
    when: Condition | undefined,
    change: (old: Item | undefined) => Item | undefined,
  ): Promise<{ item?: Item } | undefined> {
    const at = columnsOf(key);
    for (const deadline = performance.now() + this.#timeoutMs; performance.now() < deadline;) {
      // Whichever way this ends, a write that follows confirms the read.
      const [row] = await primary.query<{ item: Buffer | null }>(this.#sql('get', ...at));
      const old = row?.item ? decode(row.item) : undefined;
      if (!holds(when, old)) return primary.confirm().then(() => undefined);
      const item = change(old);
      if (!old && !item) return primary.confirm().then(() => ({}));
      const name = !old ? 'insert' : item ? 'replace' : 'remove';
      const values = [row?.item, item && encode(item)].filter(Boolean);
      if (await primary.write(this.#sql(name, ...at, ...values))) return { item };
    }
    throw new Outage('it did not answer in time');
  }

  #sql(name: keyof Statements, ...values: unknown[]): Statement {
    return { name, text: this.#statements[name], values };
  }
}
