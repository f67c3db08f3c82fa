// What a write may ask of the item that it replaces, and what an update does to it. Both are plain
// data, so each back end can put them in its own language or evaluate them with the functions here.
import type { Item, Key, Value } from './item.ts';

/** The ways to compare an attribute with a value. */
export type Comparison = '=' | '<' | '<=' | '>' | '>=';

/** A test of the stored item. A write whose condition fails changes nothing. */
export type Condition =
  | { kind: 'absent'; attribute: string }
  | { kind: 'compare'; attribute: string; is: Comparison; value: string | number }
  | { kind: 'all' | 'any'; of: Condition[] };

/** A change to some of an item's attributes, which leaves the others as they are. */
export interface Update {
  set?: Record<string, Value>;
  /** Numbers to add. An attribute that is absent counts as 0. */
  add?: Record<string, number>;
}

/** Returns a condition that holds if the item lacks the attribute, or if there is no item. */
export const absent = (attribute: string): Condition => ({ kind: 'absent', attribute });

/**
 * Returns a comparison, which fails if the attribute is absent or of another type than the value.
 */
export function where(attribute: string, is: Comparison, value: string | number): Condition {
  return { kind: 'compare', attribute, is, value };
}

/** Returns a condition that holds if each of the given ones does. */
export const allOf = (...of: [Condition, ...Condition[]]): Condition => ({ kind: 'all', of });
/** Returns a condition that holds if one of the given ones does. */
export const anyOf = (...of: [Condition, ...Condition[]]): Condition => ({ kind: 'any', of });

/** Returns a condition that holds if the attribute is absent or passes the comparison. */
export function absentOr(attribute: string, is: Comparison, value: string | number): Condition {
  return anyOf(absent(attribute), where(attribute, is, value));
}

/** The condition that nothing is stored under the key. */
export const NO_ITEM = absent('pk');

const COMPARISONS: Record<Comparison, (a: Value, b: Value) => boolean> = {
  '=': (a, b) => a === b,
  '<': (a, b) => a < b,
  '<=': (a, b) => a <= b,
  '>': (a, b) => a > b,
  '>=': (a, b) => a >= b,
};

/** Says whether an item, or the lack of one, meets a condition. */
export function holds(condition: Condition | undefined, item: Item | undefined): boolean {
  switch (condition?.kind) {
    case undefined:
      return true;
    case 'absent':
      return item?.[condition.attribute] === undefined;
    case 'compare': {
      const { attribute, is, value } = condition;
      const held = item?.[attribute];
      return held !== undefined && typeof held === typeof value && COMPARISONS[is](held, value);
    }
    case 'all':
      return condition.of.every((each) => holds(each, item));
    case 'any':
      return condition.of.some((each) => holds(each, item));
  }
}

/** Returns the item after the update, which makes one if there was none. */
export function updated({ pk, sk }: Key, old: Item | undefined, { set, add = {} }: Update): Item {
  const item: Item = { ...old, ...set, pk, sk };
  for (const [name, amount] of Object.entries(add)) item[name] = Number(old?.[name] ?? 0) + amount;
  return item;
}
