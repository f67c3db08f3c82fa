// The simplest back end, and so the one to read before writing another.
import type { WholeBackend } from '../backup/whole-table.ts';
import { type Condition, holds, type Update, updated } from '../conditions.ts';
import type { Item, Key } from '../item.ts';
import type { Page, Written } from '../table.ts';

/** Keeps items only while the process lives, for tests and the simulator. It answers at once. */
export class MemoryBackend implements WholeBackend {
  /** Each in order of `sk`. */
  readonly partitions = new Map<string, Item[]>();
  /** Told of each item that has been written or deleted. */
  watch?: (key: Key, item?: Item) => void;

  get({ pk, sk }: Key): Item | undefined {
    return this.partitions.get(pk)?.findLast((item) => item.sk === sk);
  }

  put(item: Item, when?: Condition): Written {
    return this.#write(item, item, when);
  }

  update(key: Key, update: Update, when?: Condition): Item | undefined {
    const item = updated(key, this.get(key), update);
    return this.put(item, when).written ? item : undefined;
  }

  delete(key: Key, when?: Condition): Written {
    return this.#write(key, undefined, when);
  }

  deleteMany(keys: Key[]): void {
    for (const key of keys) this.delete(key);
  }

  page(pk: string, after: string, limit = Infinity): Page {
    const all = this.partitions.get(pk) ?? [];
    const from = all.findLastIndex(({ sk }) => !isBefore(after, sk)) + 1;
    const items = all.slice(from, from + limit);
    return { items, next: items[limit - 1]?.sk };
  }

  keys(): Key[] {
    return [...this.partitions.values()].flat().map(({ pk, sk }) => ({ pk, sk }));
  }

  #write({ pk, sk }: Key, item: Item | undefined, when?: Condition): Written {
    if (when && !holds(when, this.get({ pk, sk }))) return { written: false, sends: 1 };
    const items = this.partitions.get(pk) ?? [];
    const at = items.findLastIndex((each) => isBefore(each.sk, sk)) + 1;
    items.splice(at, items[at]?.sk === sk ? 1 : 0, ...(item ? [item] : []));
    if (items.length > 0) this.partitions.set(pk, items);
    else this.partitions.delete(pk);
    this.watch?.({ pk, sk }, item);
    return { written: true, sends: 1 };
  }
}

/** By code points, which is the order of UTF-8. JavaScript's `<` goes by UTF-16 units. */
function isBefore(a: string, b: string): boolean {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return (a.codePointAt(at) ?? -1) < (b.codePointAt(at) ?? -1);
}
