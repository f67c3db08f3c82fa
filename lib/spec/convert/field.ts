// `Field`, by which the converters read another system's file and report on what they read.
import { isMap } from '../schema/collections.ts';
import { MAX_DURATION_MS, MAX_NAME_LENGTH } from '../schema/limits.ts';
import { toNumber, typed } from '../schema/values.ts';
import type { Path } from '../spec-error.ts';
import { quote, suggest } from '../wording.ts';
import type { Source } from './source.ts';

/** A path in another system's file, and the value there if it has one. */
export class Field {
  private constructor(
    readonly value: unknown,
    readonly path: Path,
    readonly source: Source,
  ) {}

  static root(source: Source): Field {
    return new Field(source.data, [], source);
  }

  /** Whether there is a value, even an empty one. */
  get given(): boolean {
    return this.value !== undefined && this.value !== null;
  }

  /**
   * Whether there is a value that is not empty. Saved files spell out unused keys as `[]`, `{}` or
   * `""`.
   */
  get used(): boolean {
    if (typeof this.value !== 'object' || this.value === null) return typed(this.value) !== '';
    return Object.keys(this.value).length > 0;
  }

  get text(): string {
    return typed(this.value);
  }

  /** The value spelt as YARN Services spells an enum's, such as `ON_FAILURE`. */
  get constant(): string {
    return this.text.toUpperCase().replaceAll('-', '_');
  }

  get(key: string): Field {
    const value = isMap(this.value) && Object.hasOwn(this.value, key) ? this.value[key] : undefined;
    return new Field(value, [...this.path, key], this.source);
  }

  /** Returns this field, or `fallback` if only that one is given. */
  or(fallback: Field): Field {
    return this.given || !fallback.given ? this : fallback;
  }

  /** Returns the keys of a map with their fields. Any other value is an error. */
  entries(): [string, Field][] {
    if (isMap(this.value)) return Object.keys(this.value).map((key) => [key, this.get(key)]);
    // Text here is not quoted, as it may be a list of variables with a password among them.
    if (this.used) this.refuse('must be a map, as in { "key": "value" }.');
    return [];
  }

  /** Returns the items of a list. A single item may stand for a list. */
  items(): Field[] {
    if (!Array.isArray(this.value)) return this.used ? [this] : [];
    return this.value.map((item, index) => new Field(item, [...this.path, index], this.source));
  }

  /**
   * Reports each key of a map that is not `known` as a loss, with its reason from `lost` if it has
   * one. Both systems skip unknown keys, but one is usually a slip that changes what runs.
   */
  expectKeys(known: string[], lost: Record<string, string> = {}): void {
    for (const [key, field] of this.entries()) {
      if (known.includes(key)) continue;
      const reason = Object.hasOwn(lost, key) ? lost[key] : undefined;
      if (!reason) field.lose(`unknown key. ${suggest(key, [...known, ...Object.keys(lost)])}`);
      else if (field.used) field.lose(reason);
    }
  }

  integer(): number | undefined {
    const number = toNumber(this.value);
    if (Number.isInteger(number)) return number;
    if (this.given) this.refuse(`must be a whole number, not ${quote(this.value)}.`);
    return undefined;
  }

  /** Writes a count of seconds as one of our durations. */
  seconds(seconds = this.integer()): string | undefined {
    if (seconds === undefined) return undefined;
    if (seconds >= 0 && seconds * 1000 <= MAX_DURATION_MS) return `${seconds}s`;
    this.refuse(`must be from 0 to ${MAX_DURATION_MS / 1000} seconds, not ${seconds}.`);
    return undefined;
  }

  /**
   * Whether a name is short enough, which is an error if not. Ask before using a name: it is copied
   * into many values, long before the schema sees it.
   */
  fitsName(name = this.text): boolean {
    if (name.length <= MAX_NAME_LENGTH) return true;
    this.refuse(`a name may have at most ${MAX_NAME_LENGTH} characters. Shorten it.`);
    return false;
  }

  /** Reports an error here, after which there is no document. */
  refuse(message: string): void {
    this.source.report('error', this.path, message);
  }

  /** Reports that this setting cannot be carried over. */
  lose(message: string): void {
    this.source.report('loss', this.path, message);
  }

  /** Reports something that is worth knowing, but loses nothing. */
  note(message: string): void {
    this.source.report('note', this.path, message);
  }
}
