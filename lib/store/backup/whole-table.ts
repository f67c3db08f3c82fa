// A table as backup and restore use it: they list every key, and read past a restore's barriers.
import type { Key } from '../item.ts';
import { type Backend, Barred, type Stored, Table } from '../table.ts';

/** A back end that can also list all of its keys. */
export interface WholeBackend extends Backend {
  /** Yields, in no order, every key that is there from its start to its end, and may have others. */
  keys(): Iterable<Key> | AsyncIterable<Key>;
}

/** The key under which a restore notes how far it has got. */
export const RESTORE_KEY: Key = { pk: 'restore', sk: 'restore' };

/** Returns the app whose commits, head or snapshot a partition holds, if any app's. */
export const appOf = (pk: string): string | undefined =>
  /^(?:log|head|snapshot)#(.+)/.exec(pk)?.[1];

/** The `Table` of a backup or a restore. */
export class WholeTable extends Table {
  constructor(private readonly whole: WholeBackend) {
    super(whole);
  }

  /** A barrier is the last item of its partition, and is there to stop the functions alone. */
  override async *query<T extends Key>(
    ...call: Parameters<Table['query']>
  ): AsyncGenerator<Stored<T>> {
    try {
      yield* super.query<T>(...call);
    } catch (error) {
      if (!(error instanceof Barred)) throw error;
    }
  }

  async *keys(): AsyncGenerator<Key> {
    yield* this.whole.keys();
  }
}
