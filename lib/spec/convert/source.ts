// A file that is being converted, with the errors, losses and notes that are found in it.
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

/** Something found in a file. Its path is in that file, and not in the document. */
export interface Finding extends SpecIssue {
  fileName: string;
}

/**
 * Two reports for each value of the largest file. Only settings that many roles inherit can reach
 * it.
 */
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

  /**
   * Records a finding, unless it is a repeat. Shared settings are read once for each role, and only
   * a path's first error is kept, as later ones follow from it.
   */
  report(severity: Severity, path: Path, message: string): void {
    if (++this.#reports > MAX_REPORTS) this.fail(TOO_MANY);
    const key = JSON.stringify(severity === 'error' ? path : [path, message]);
    if (this.#found[severity].has(key)) return;
    const finding = { fileName: this.fileName, line: this.lineOf(path), path, message };
    this.#found[severity].set(key, finding);
  }

  /** Returns the findings of one severity, in the order of the file. */
  findings(severity: Severity): Finding[] {
    return [...this.#found[severity].values()].sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  }

  /**
   * Counts text that goes into the spec, and refuses the file once there is too much. Inheritance
   * and variables can make a huge spec of a small file.
   */
  spend(characters: number): void {
    this.#spent += characters;
    if (this.#spent > MAX_SPEC_BYTES) this.fail(TOO_LARGE);
  }

  /** Refuses the file as a whole. */
  fail(message: string): never {
    throw new SpecError([{ path: [], message }], this.fileName);
  }
}
