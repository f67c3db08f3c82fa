// What a body may hold, checked on its bytes before it is parsed. Parsing takes about twenty times
// the size of a body of `{},{},…`, so a limit on bytes alone does not keep it within the heap.
import { MAX_ENTRIES } from '../../lib/protocol/bounded.ts';
import { Problem } from '../../lib/protocol/problem.ts';
import { MAX_NESTING } from '../../lib/spec/schema/limits.ts';

/**
 * The most lists and maps in a body. An entry of an inventory is two maps: itself and its ports.
 */
const MAX_COLLECTIONS = 2 * MAX_ENTRIES;

/** The most values in a body, which is more than any inventory that fits a webhook has. */
const MAX_BODY_VALUES = 2_000_000;

/**
 * The most different runs of keys in a body. The parser makes a class for each key that follows a
 * new run of keys in a map, which is its slowest work. Maps of one form share theirs, so an
 * inventory has only a few.
 */
const MAX_NEW_KEYS = 100_000;

const [QUOTE, BACKSLASH, COMMA, COLON, LIST, LIST_END, MAP, MAP_END] = new TextEncoder().encode(
  '"\\,:[]{}',
);

/** A step of FNV-1a. */
const mix = (hash: number, value = 0): number => Math.imul(hash ^ value, 0x01000193);

/**
 * Throws if a body is nested too deeply, or has too many entries, keys or values. It takes one pass
 * and little memory. Whether the bytes are JSON at all is left to the parser.
 */
export function checkJsonBounds(bytes: Uint8Array): void {
  /** The count of entries so far in the innermost list or map, and a hash of its keys so far. */
  let [entries, keys] = [0, 0];
  const outer: [entries: number, keys: number][] = [];
  const seenKeys = new Set<number>();
  let [collections, values, text] = [0, 0, 0];
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) {
      for (text = 1; ++at < bytes.length && bytes[at] !== QUOTE; text = mix(text, bytes[at])) {
        if (bytes[at] === BACKSLASH) at++;
      }
    } else if (byte === COLON) {
      keys = mix(keys + 1, text);
      if (seenKeys.add(keys).size > MAX_NEW_KEYS) refuse(`over ${MAX_NEW_KEYS} different keys`);
    } else if (byte === COMMA) {
      if (++entries > MAX_ENTRIES) refuse(`a list or map of over ${MAX_ENTRIES} entries`);
      if (++values + collections > MAX_BODY_VALUES) refuse(`over ${MAX_BODY_VALUES} values`);
    } else if (byte === LIST || byte === MAP) {
      if (outer.push([entries, keys]) > MAX_NESTING) {
        const detail = `The body is nested over the limit of ${MAX_NESTING} levels.`;
        throw new Problem('bad-request', detail);
      }
      if (++collections > MAX_COLLECTIONS) refuse(`over ${MAX_COLLECTIONS} lists and maps`);
      entries = 1;
      keys = 0;
    } else if (byte === LIST_END || byte === MAP_END) {
      [entries, keys] = outer.pop() ?? [0, 0];
    }
  }
}

/** Throws a `too-large` problem, which tells an RM to send fewer events at a time. */
function refuse(what: string): never {
  throw new Problem('too-large', `The body has ${what}, which is the limit.`);
}
