// The schemas of single values, which read them as people type them. Each also says how JSON Schema
// shows it.
import { z } from 'zod';
import { fold, nearest } from '../nearest.ts';
import { quote, suggest } from '../wording.ts';
import { MAX_DURATION_MS, MAX_MEMORY_MB, MAX_TEXT_LENGTH, MAX_VCORES } from './limits.ts';
import { formatDuration, formatMemory, parseDuration, parseMemory } from './units.ts';

type Refuse = (message: string) => never;

/**
 * Makes a schema from a function, which returns the value or `refuse(why)`. `shown` is how JSON
 * Schema describes it.
 */
export function value<T>(
  shown: Record<string, unknown>,
  read: (input: unknown, refuse: Refuse) => T,
): z.ZodType<T> {
  return z
    .unknown()
    .meta(shown)
    .transform((input, context) =>
      read(input, (message) => {
        context.addIssue({ code: 'custom', message });
        return z.NEVER;
      }),
    );
}

/** Returns a number, a boolean or a string as trimmed text. Anything else gives ''. */
export function typed(input: unknown): string {
  return ['string', 'number', 'boolean'].includes(typeof input) ? String(input).trim() : '';
}

/**
 * Reads a decimal number, such as `1_000` or `1e3`. Anything else, or ambiguous, gives undefined.
 */
export function toNumber(input: unknown): number | undefined {
  const digits = typed(input);
  // `1.000` is one in some countries and a thousand in others.
  if (digits.length > 40 || (typeof input === 'string' && /^[1-9]\d{0,2}\.000$/.test(digits))) {
    return undefined;
  }
  if (!/^[+-]?\d+(_\d+)*(\.\d+)?(e[+-]?\d+)?$/i.test(digits)) return undefined;
  // Adding zero turns -0, which JSON cannot hold, into 0.
  return Number(digits.replaceAll('_', '')) + 0;
}

/** Reads any usual spelling of true or false, such as `yes`, `off` or `1`. */
export function toBoolean(input: unknown): boolean | undefined {
  if (/^(true|yes|y|on|1)$/i.test(typed(input))) return true;
  return /^(false|no|n|off|0)$/i.test(typed(input)) ? false : undefined;
}

/**
 * Returns the schema of a whole number in a range, or of one of `words`, which maps a spelling to
 * what it stands for.
 */
export function whole<const Word extends string = never>(
  min: number,
  max: number,
  words: Record<string, Word> = {},
): z.ZodType<number | NoInfer<Word>> {
  const meanings = [...new Set(Object.values(words))];
  const range = { type: 'integer', minimum: min, maximum: max };
  const wanted = [`a whole number from ${min} to ${max}`, ...meanings.map(quote)].join(', or ');
  return value(
    meanings.length ? { anyOf: [range, { enum: meanings }] } : range,
    (input, refuse) => {
      const number = toNumber(input);
      const spelling = String(number ?? typed(input).toLowerCase());
      if (Object.hasOwn(words, spelling)) return words[spelling] as Word;
      if (number !== undefined && Number.isInteger(number) && number >= min && number <= max) {
        return number;
      }
      const hint = /^\d+([,. '\u00a0\u202f]\d{3})+$/.test(spelling) ? ' Leave out separators.' : '';
      return refuse(`must be ${wanted}, not ${quote(input)}.${hint}`);
    },
  );
}

export const percent = value({ type: 'number', minimum: 1, maximum: 100 }, (input, refuse) => {
  const number = toNumber(typed(input).replace(/%$/, ''));
  // The floor of 1 catches 0.65 written for 65%.
  if (number !== undefined && number >= 1 && number <= 100) return number;
  return refuse(`must be a percentage from 1 to 100, such as 65, not ${quote(input)}.`);
});

export const flag = value(
  { type: 'boolean' },
  (input, refuse) => toBoolean(input) ?? refuse(`must be true or false, not ${quote(input)}.`),
);

/** Returns the schema of one of `options`. It ignores case, hyphens, underscores and spaces. */
export function choice<const Option extends string>(...options: Option[]): z.ZodType<Option> {
  return value({ type: 'string', enum: options }, (input, refuse) => {
    const word = typed(input);
    const option = options.find((each) => fold(each) === fold(word));
    if (option) return option;
    const hint = nearest(word, options) ? ` ${suggest(word, options)}` : '';
    return refuse(`must be one of ${options.join(', ')}, not ${quote(input)}.${hint}`);
  });
}

/** Returns the schema of a duration, which parses to milliseconds. A `minMs` of 1 refuses zero. */
export function duration(minMs: 0 | 1): z.ZodType<number> {
  return value({ type: 'string', examples: ['30s', '1h30m'] }, (input, refuse) => {
    const ms = parseDuration(typed(input));
    if (ms === undefined) {
      const bare = toNumber(input) ?? 0;
      if (bare > 0) return refuse(`${bare} needs a unit. Write ${bare}s, or use ms, m, h or d.`);
      return refuse(`must be a duration such as 500ms, 30s, 1h30m or 2d, not ${quote(input)}.`);
    }
    if (ms < minMs) return refuse('must be longer than 0. Give a duration, or leave the key out.');
    if (ms > MAX_DURATION_MS) return refuse(`must be at most ${formatDuration(MAX_DURATION_MS)}.`);
    return ms;
  });
}

export const memory = value<number | 'max'>(
  { type: ['string', 'integer'], examples: ['256Mi', '1.5G', 'max'] },
  (input, refuse) => {
    if (typed(input).toLowerCase() === 'max') return 'max';
    const mib = parseMemory(typed(input));
    if (mib === undefined) {
      return refuse(`must be a size such as 1024, 256Mi or 1.5G, or "max", not ${quote(input)}.`);
    }
    if (mib >= 1 && mib <= MAX_MEMORY_MB) return mib;
    const range = `from 1Mi to ${formatMemory(MAX_MEMORY_MB)}`;
    return refuse(`must be ${range}, not ${quote(input)}. A bare number counts MiB.`);
  },
);

/** CPUs, in steps of a thousandth. As in Kubernetes, `250m` is 0.25. */
export const cores = value<number | 'max'>(
  {
    anyOf: [
      { type: 'number', minimum: 0.001, maximum: MAX_VCORES },
      { type: 'string', pattern: '^([1-9][0-9]*m|max)$' },
    ],
  },
  (input, refuse) => {
    if (typed(input).toLowerCase() === 'max') return 'max';
    const [, millis] = /^(\d+)m$/.exec(typed(input)) ?? [];
    const number = millis ? Number(millis) / 1000 : (toNumber(input) ?? NaN);
    if (number > 0 && number <= MAX_VCORES && Number(number.toFixed(3)) === number) return number;
    const range = `from 0.001 to ${MAX_VCORES} with at most three decimals`;
    return refuse(
      `must be a number ${range}, such as 2, 0.5 or 250m, or "max", not ${quote(input)}.`,
    );
  },
);

/** Text that a process is given, so it is kept exactly, spaces included. */
export const text = value(
  { type: ['string', 'number', 'boolean'], maxLength: MAX_TEXT_LENGTH },
  (input, refuse) => {
    if (typeof input === 'number' && !(Math.abs(input) <= Number.MAX_SAFE_INTEGER)) {
      return refuse('is a number too large to keep exactly. Put it in quotes.');
    }
    if (typeof input === 'number' || typeof input === 'boolean') return String(input);
    if (input == null) return refuse('must be text, not null. Write "" for an empty value.');
    if (typeof input !== 'string') {
      return refuse(`must be text, not ${quote(input)}. Put it in quotes.`);
    }
    if (input.includes('\0'))
      return refuse('has a NUL character, which no process takes. Remove it.');
    if (/\p{Surrogate}/u.test(input)) return refuse('has half of a surrogate pair. Remove it.');
    if (input.length <= MAX_TEXT_LENGTH) return input;
    return refuse(`is longer than ${MAX_TEXT_LENGTH} characters. Move it to a file.`);
  },
);

/**
 * Returns the schema of trimmed text that matches a pattern. `rule` is the pattern in words, and
 * follows "must".
 */
export function word(pattern: RegExp, maxLength: number, rule: string): z.ZodType<string> {
  return value({ type: 'string', pattern: pattern.source, maxLength }, (input, refuse) => {
    const found = typed(input);
    if (found.length > maxLength) return refuse(`must be at most ${maxLength} characters long.`);
    return pattern.test(found) ? found : refuse(`must ${rule}, not ${quote(input)}.`);
  });
}
