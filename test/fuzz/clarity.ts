// Tells a parser's own refusal from an accident, also one that it caught and passed on as text.
import type { Target } from './target.ts';

const ACCIDENT =
  /Cannot (read|set) propert|Cannot (destructure|convert)|is not (a function|iterable)|Maximum call stack|Invalid (array|string|typed array) length|index out of range|is out of range\. It must be|\[object Object\]/;

/** What is wrong with the error, if anything. */
export function faultIn(error: unknown, target: Pick<Target, 'refuses'>): string | undefined {
  if (!(error instanceof Error)) return `it threw ${String(error)}, which is no error`;
  if (error.name === 'AssertionError') return `a wrong result: ${error.message}`;
  const clear = target.refuses(error) && error.message && !ACCIDENT.test(error.message);
  return clear ? undefined : `an unclear error: ${error.stack}`;
}

const SHARED = [Object.prototype, Array.prototype, Function.prototype, Object];
const keyCount = (): number => SHARED.flatMap(Reflect.ownKeys).length;
const CLEAN_COUNT = keyCount();

/** Whether a key such as `__proto__` has led a parser to write to what all objects share. */
export const isPolluted = (): boolean => keyCount() !== CLEAN_COUNT;
