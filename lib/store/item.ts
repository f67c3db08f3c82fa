// What every back end stores: an item, under a key of two parts.

/** An item's place: its partition, and the key by which that partition is sorted. */
export interface Key {
  pk: string;
  sk: string;
}

/** What an attribute can hold. */
export type Value = string | number | Uint8Array;
/** A key with its attributes. */
export type Item = Key & Record<string, Value>;
