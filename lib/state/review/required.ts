/**
 * Returns a field that is optional in its record, but that the row's index guarantees. If it is
 * missing the state is broken, and going on with a default would hide that.
 */
export function required<T>(value: T | undefined, row: string, what: string): T {
  if (value === undefined) throw new Error(`Broken state: "${row}" has no ${what}.`);
  return value;
}
