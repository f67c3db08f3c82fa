import { readYaml } from '../read/yaml.ts';
import { MAX_VALUES, TOO_LARGE } from '../schema/bounds.ts';
import { MAX_SPEC_BYTES } from '../schema/limits.ts';
import { type Path, SpecError, type SpecIssue } from '../spec-error.ts';

/**
 * - `error`: something is wrong in the file.
 * - `loss`: the document leaves out a setting.
 * - `note`: worth knowing, but nothing that the app relies on is left out.
 */
export type Severity = 'error' | 'loss' | 'note';

/** The path is the source file's own. */
export interface Finding extends SpecIssue {
  fileName: string;
}

/** Two for each value of the largest file. Only what many roles inherit can be reported more. */
const MAX_REPORTS = 2 * MAX_VALUES;
const TOO_MANY =
  'its components inherit too many settings that cannot be carried over. Remove them.';

/** A file that is being converted, and what has been found in it. */
export class Source {
  readonly data: unknown;
  readonly lineOf: (path: Path) => number;
  readonly #found: Record<Severity, Map<string, Finding>> = {
    error: new Map(),
    loss: new Map(),
    note: new Map(),
  };
  #spent = 0;
  #reports = 0;

  constructor(
    text: string,
    readonly fileName: string,
  ) {
    ({ data: this.data, lineOf: this.lineOf } = readYaml(text, fileName));
  }

  /** What all roles share is read once for each, and a place's later errors follow from its first. */
  report(severity: Severity, path: Path, message: string): void {
    if (++this.#reports > MAX_REPORTS) this.fail(TOO_MANY);
    const key = JSON.stringify(severity === 'error' ? path : [path, message]);
    if (this.#found[severity].has(key)) return;
    const finding = { fileName: this.fileName, line: this.lineOf(path), path, message };
    this.#found[severity].set(key, finding);
  }

  /** In the order of the file. */
  findings(severity: Severity): Finding[] {
    return [...this.#found[severity].values()].sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  }

  /** Counts text bound for the spec. Inheritance and variables can multiply a small file's. */
  spend(characters: number): void {
    this.#spent += characters;
    if (this.#spent > MAX_SPEC_BYTES) this.fail(TOO_LARGE);
  }

  /** Refuses the file as a whole. */
  fail(message: string): never {
    throw new SpecError([{ path: [], message }], this.fileName);
  }
}
