import { isMap } from '../collections.ts';
import { MAX_DURATION_MS } from '../limits.ts';
import type { Path, SpecIssue } from '../spec-error.ts';
import { toNumber, typed } from '../values.ts';
import { quote, suggest } from '../wording.ts';

/** Paths are the Yarnfile's own. */
export interface Findings {
  /** What is wrong in the file. */
  errors: SpecIssue[];
  /** Settings that the document leaves out, each with the reason. */
  losses: SpecIssue[];
  /** Settings whose absence changes nothing that the app relies on. */
  notes: SpecIssue[];
}

/** A place in a Yarnfile, whether or not anything is there. */
export class Field {
  constructor(
    readonly value: unknown,
    readonly path: Path,
    private readonly findings: Findings,
  ) {}

  get given(): boolean {
    return this.value !== undefined && this.value !== null;
  }

  /** Saved services spell out what they do not use, as `[]`, `{}` or `""`. */
  get used(): boolean {
    if (typeof this.value !== 'object' || this.value === null) return typed(this.value) !== '';
    return Object.keys(this.value).length > 0;
  }

  get text(): string {
    return typed(this.value);
  }

  /** An enum's value, as YARN Services spells it. */
  get constant(): string {
    return this.text.toUpperCase().replaceAll('-', '_');
  }

  get(key: string): Field {
    const value = isMap(this.value) && Object.hasOwn(this.value, key) ? this.value[key] : undefined;
    return new Field(value, [...this.path, key], this.findings);
  }

  or(fallback: Field): Field {
    return this.given || !fallback.given ? this : fallback;
  }

  entries(): [string, Field][] {
    if (isMap(this.value)) return Object.keys(this.value).map((key) => [key, this.get(key)]);
    if (this.used) this.refuse(`must be a map, not ${quote(this.value)}.`);
    return [];
  }

  /** A single item may stand for a list. */
  items(): Field[] {
    if (!Array.isArray(this.value)) return this.used ? [this] : [];
    return this.value.map((item, index) => new Field(item, [...this.path, index], this.findings));
  }

  /**
   * Sorts a map's keys: `known` ones are the caller's, and `lost` ones come with their reasons.
   * YARN Services skips unknown keys, but one is usually a slip that changes what runs.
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

  /** A count of seconds, as one of our durations. */
  seconds(): string | undefined {
    const seconds = this.integer();
    if (seconds === undefined) return undefined;
    if (seconds >= 0 && seconds * 1000 <= MAX_DURATION_MS) return `${seconds}s`;
    this.refuse(`must be from 0 to ${MAX_DURATION_MS / 1000} seconds, not ${seconds}.`);
    return undefined;
  }

  refuse(message: string): void {
    this.findings.errors.push({ path: this.path, message });
  }

  lose(message: string): void {
    this.findings.losses.push({ path: this.path, message });
  }

  note(message: string): void {
    this.findings.notes.push({ path: this.path, message });
  }
}
