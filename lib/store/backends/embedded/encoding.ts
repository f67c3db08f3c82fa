// Items as LevelDB's keys and values. This is a stored format: docs/internals/store.md describes it.
import type { Item, Key } from '../../item.ts';

const NEWLINE = 0x0a;

/**
 * Returns an item's key in LevelDB. The quotes of JSON end the partition's name, whatever it holds,
 * so no two partitions interleave.
 */
export const keyOf = ({ pk, sk }: Key): string => JSON.stringify(pk) + sk;

/**
 * Returns the range of a partition's keys above `after`. `#` is the character that follows the
 * closing quote.
 */
export function rangeOf(pk: string, after: string): { gt: string; lt: string } {
  return { gt: keyOf({ pk, sk: after }), lt: `${JSON.stringify(pk).slice(0, -1)}#` };
}

/**
 * Returns an item as a line of JSON, in which bytes stand as `[length]`, and then those bytes in
 * the same order.
 */
export function encode(item: Item): Buffer {
  const parts: Uint8Array[] = [];
  const line: Record<string, unknown> = { ...item };
  for (const [name, value] of Object.entries(item)) {
    if (typeof value !== 'object') continue;
    parts.push(value);
    line[name] = [value.length];
  }
  return Buffer.concat([Buffer.from(`${JSON.stringify(line)}\n`), ...parts]);
}

/** Returns the item that `encode` was given. Its bytes share the memory of `value`. */
export function decode(value: Buffer): Item {
  let at = value.indexOf(NEWLINE) + 1;
  const item = JSON.parse(value.toString('utf8', 0, at));
  for (const name in item) {
    if (Array.isArray(item[name])) item[name] = value.subarray(at, (at += item[name][0]));
  }
  return item;
}
