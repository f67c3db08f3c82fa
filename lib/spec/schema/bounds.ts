// Checks a document's size and depth before the schema reads it, so that bad input stays cheap.
import { type Path, SpecError, type SpecIssue } from '../spec-error.ts';
import { isMap } from './collections.ts';
import { MAX_FILE_BYTES, MAX_NESTING, MAX_ROLES, MAX_SPEC_BYTES } from './limits.ts';

export const TOO_DEEP = `the spec is nested more than ${MAX_NESTING} levels deep. Look for a bracket that is not closed.`;
export const TOO_LARGE = `the spec is larger than ${MAX_SPEC_BYTES / 1024} KiB. Give long scripts and large files by URL, or split the app.`;

/** No spec within `MAX_SPEC_BYTES` has more, as each value takes two bytes or more. */
export const MAX_VALUES = MAX_SPEC_BYTES / 2;
export const TOO_MANY_VALUES = `the file has over ${MAX_VALUES} values.`;

/** Returns the length of a text in UTF-8, in which the limits on size are stated. */
export function byteLength(text: string): number {
  return new TextEncoder().encode(text).length;
}

/**
 * Throws if the input is too large or deep to be worth reading. Returns an issue for each
 * `__proto__` key, which zod would drop without a word.
 */
export function checkBounds(input: unknown): SpecIssue[] {
  const issues: SpecIssue[] = [];
  let values = 0;
  let characters = 0;
  const visit = (value: unknown, path: Path): void => {
    if (path.length > MAX_NESTING) throw new SpecError([{ path: [], message: TOO_DEEP }]);
    characters += String(path.at(-1)).length + (typeof value === 'string' ? value.length : 0);
    if (++values > MAX_VALUES || characters > MAX_FILE_BYTES) {
      throw new SpecError([{ path: [], message: TOO_LARGE }]);
    }
    if (path.at(-1) === '__proto__') {
      issues.push({ path, message: 'JavaScript reserves this name. Choose another.' });
    }
    if (Array.isArray(value)) value.forEach((item, index) => visit(item, [...path, index]));
    if (isMap(value)) for (const key of Object.keys(value)) visit(value[key], [...path, key]);
  };
  visit(input, []);

  const roles = isMap(input) && isMap(input.roles) ? Object.keys(input.roles).length : 0;
  if (roles <= MAX_ROLES) return issues;
  const message = `has ${roles} roles, and at most ${MAX_ROLES} are allowed. Split the app.`;
  throw new SpecError([{ path: ['roles'], message }]);
}
