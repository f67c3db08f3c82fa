// What every back end stores: an item, under a key of two parts.

export interface Key {
  pk: string;
  sk: string;
}

export type Value = string | number | Uint8Array;
export type Item = Key & Record<string, Value>;
