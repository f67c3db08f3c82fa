// The schemas of maps and lists, which read them as people type them.
import { z } from 'zod';
import type { SpecIssue } from '../spec-error.ts';
import { quote } from '../wording.ts';
import { explainUnknownKey } from './unknown-key.ts';

/** Whether a value is a map, and not a list or null. */
export function isMap(input: unknown): input is Record<string, unknown> {
  return typeof input === 'object' && input !== null && !Array.isArray(input);
}

/** Returns a map with the same keys, and each value changed. */
export function mapValues<From, To>(
  map: Record<string, From>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value, key)]));
}

/**
 * Returns the schema of a map with fixed keys. A key without a value counts as left out, unless
 * that would pick a default number or word: an empty `instances:` is a slip, not 1.
 */
export function section<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const known = Object.keys(shape);
  const object = z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? // zod has one issue for all such keys. `issuesOf` gives each key its line of this.
          issue.keys.map((key) => explainUnknownKey(key, known)).join('\n')
        : `must be a map with keys such as ${known.slice(0, 3).join(', ')}, not ${quote(issue.input)}.`,
  });
  const isLeftOut = (key: string, item: unknown): boolean => {
    const schema = known.includes(key) ? shape[key] : undefined;
    if (!schema || (item !== null && item !== undefined)) return false;
    const fallback = z.safeParse(schema, undefined).data;
    return item === undefined || fallback === undefined || typeof fallback === 'object';
  };
  return z.preprocess((input) => {
    if (!isMap(input)) return input;
    return Object.fromEntries(Object.entries(input).filter((entry) => !isLeftOut(...entry)));
  }, object);
}

/** Makes a key required. `example` is shown when the key is missing. */
export function required<T>(schema: z.ZodType<T>, example: string): z.ZodType<T> {
  return z.preprocess((input, context) => {
    if (input === undefined) context.addIssue(`is missing. Add it, as in ${example}.`);
    return input;
  }, schema);
}

/** Returns the schema of a list, for which a single item may stand. */
export function list<T>(item: z.ZodType<T>, max: number): z.ZodType<T[]> {
  const items = z.array(item).max(max, `must have at most ${max} entries.`);
  return z
    .preprocess((input) => (Array.isArray(input) ? input : [input]), items)
    .meta({ type: ['array', 'string'] });
}

/**
 * Returns the schema of a map whose keys the user chooses, and `faultOf` judges. A bad key does not
 * hide what is wrong in its value.
 */
export function named<T>(
  faultOf: (key: string) => string | undefined,
  item: z.ZodType<T>,
  example: string,
): z.ZodType<Record<string, T>> {
  return z
    .record(z.string(), item, {
      error: (issue) => `must be a map, as in ${example}, not ${quote(issue.input)}.`,
    })
    .superRefine(
      (map, context) => {
        for (const key of Object.keys(map)) {
          const message = faultOf(key);
          if (message) context.addIssue({ code: 'custom', path: [key], message });
        }
      },
      { when: ({ value }) => isMap(value) },
    );
}

/** A union that picks its branch by the input's form, so that errors come from that branch alone. */
export function either<A, B>(
  isFirst: (input: unknown) => boolean,
  first: z.ZodType<A>,
  second: z.ZodType<B>,
): z.ZodType<A | B> {
  return z.preprocess(
    (input, context) => {
      const { data, error } = (isFirst(input) ? first : second).safeParse(input);
      for (const issue of issuesOf(error)) context.addIssue({ code: 'custom', ...issue });
      return data;
    },
    z.union([first, second]),
  );
}

/** Converts a Zod error into spec issues, with an issue of its own for each unknown key. */
export function issuesOf(error: z.ZodError | undefined): SpecIssue[] {
  return (error?.issues ?? []).flatMap((issue) => {
    const path = issue.path.filter((key) => typeof key !== 'symbol');
    if (issue.code !== 'unrecognized_keys') return { path, message: issue.message };
    const messages = issue.message.split('\n');
    return issue.keys.map((key, at) => ({ path: [...path, key], message: messages[at] ?? '' }));
  });
}
