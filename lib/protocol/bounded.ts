// Lists and maps for the bodies of requests. Each has its size checked before its entries, and is
// read only up to its first bad one: an issue costs far more than the two bytes that can cause it.
import { z } from 'zod';

/**
 * The most entries in any one list or map. An inventory of the largest app may have two for each
 * instance.
 */
export const MAX_ENTRIES = 250_000;

/** The latest time, at the end of the year 9999. Microseconds, sent by mistake, lie beyond it. */
export const MAX_DATE_MS = 253_402_300_799_999;

/**
 * Returns the schema of a list of at most `max` items. A longer one is passed on as it is, since
 * Zod itself checks an array's `max` before its items.
 */
export function listOf<T>(item: z.ZodType<T>, max: number): z.ZodType<T[]> {
  return z.preprocess((input) => {
    if (!Array.isArray(input) || input.length > max) return input;
    const bad = input.findIndex((each) => !item.safeParse(each).success);
    return bad < 0 ? input : input.slice(0, bad + 1);
  }, z.array(item).max(max));
}

/**
 * Returns the schema of a map of at most `max` entries. `things` names them, for the message about
 * too many.
 */
export function mapOf<T>(
  key: z.ZodString,
  value: z.ZodType<T>,
  max: number,
  things: string,
): z.ZodType<Record<string, T>> {
  return z.preprocess(
    (input, context) => {
      if (typeof input !== 'object' || input === null || Array.isArray(input)) return input;
      const map = input as Record<string, unknown>;
      const keys = Object.keys(map);
      if (keys.length > max) return context.addIssue(`must name at most ${max} ${things}`);
      const bad = keys.find(
        (each) => !key.safeParse(each).success || !value.safeParse(map[each]).success,
      );
      return bad === undefined ? map : { [bad]: map[bad] };
    },
    z.record(key, value).meta({ maxProperties: max }),
  );
}
