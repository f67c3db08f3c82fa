// Env entries, which Slider and YARN Services both fill in and then pass through a shell.
import { piecesOf } from '../checks/self-references.ts';
import { variableNameFault } from '../schema/fields.ts';
import { MAX_TEXT_LENGTH } from '../schema/limits.ts';
import { Derived, type Sketch } from './sketch.ts';
import type { Field } from './field.ts';

/** `${NAME}`, `$NAME`, and the forms that YARN itself expands. */
export const VARIABLE = /\$\{([\w.@/-]+)\}|\$([A-Za-z_]\w*)|\{\{\w+\}\}|<LOG_DIR>|<CPS>/g;

/** The variables that a message may quote. Any other `$word` may be the tail of a password. */
const WELL_KNOWN =
  /^(<\w+>|\$\{?(PATH|HOME|PWD|USER(_NAME)?|DOMAIN|CLASSPATH|LD_LIBRARY_PATH|(JAVA|HADOOP)_HOME|(LOG|WORK)_DIR|AGENT_(LOG|WORK)_ROOT|CONTAINER_ID|COMPONENT_(ID|INSTANCE_NAME)|(NN|ZK)_HOST)\}?)$/;

/** The quotes, colon and comma around an entry in JSON. */
const ENTRY_OVERHEAD = 6;

/**
 * Converts env entries. `known` has the values of the `${NAME}` variables that can be filled in
 * now. `isInheritable` says which entries may name themselves, to extend what the container
 * inherits.
 */
export function convertEnv(
  given: Iterable<[string, Field]>,
  known: Map<string, string>,
  isInheritable = (name: string): boolean => name.endsWith('PATH'),
): Sketch {
  const entries = [...given].flatMap(([name, field]) => {
    field.source.spend(name.length + ENTRY_OVERHEAD);
    const fault = variableNameFault(name);
    if (fault) field.lose(fault);
    const own = isInheritable(name) && !known.has(name) ? name : undefined;
    return fault ? [] : [[name, convertValue(field, known, own)] as const];
  });
  return Object.fromEntries(entries);
}

/** Converts one entry's value. `own` is the entry's name, if the value may refer to itself. */
function convertValue(field: Field, known: Map<string, string>, own?: string): Field | Derived {
  if (typeof field.value !== 'string') return field;
  const written = own === undefined ? [field.value] : piecesOf(own, field.value);
  const pieces = written.map((piece) => convertText(piece, field, known));
  if (pieces.slice(0, -1).some((piece) => /[$\\]$/.test(piece))) {
    field.lose('a $ or a \\ comes just before its own name. Set this in the command.');
  }
  return new Derived(pieces.join(`\${${own}}`), field);
}

/**
 * Fills in the known variables. No shell reads our env values, so any other is reported as lost.
 */
function convertText(text: string, field: Field, known: Map<string, string>): string {
  const value = substitute(text, (written, braced) => {
    const filled = known.get(braced ?? '');
    if (filled !== undefined) return filled;
    const what = WELL_KNOWN.test(written) ? `"${written}"` : 'a variable in it';
    field.lose(`${what} cannot be filled in here. Write its value, or set this in the command.`);
    return written;
  });
  field.source.spend(value.length);
  // Unescaped, `${a.b}` would be a reference to a peer.
  return value.replaceAll('${', () => '$${');
}

/**
 * Replaces each variable with what `fill` returns. It stops once the text is too long to be valid,
 * as variables can multiply its size.
 */
export function substitute(
  text: string,
  fill: (
    written: string,
    braced: string | undefined,
    bare: string | undefined,
    at: number,
  ) => string,
): string {
  let length = 0;
  return text.replace(VARIABLE, (written, braced?: string, bare?: string, offset = 0) => {
    if (length > MAX_TEXT_LENGTH) return written;
    const filled = fill(written, braced, bare, offset as number);
    length += filled.length;
    return filled;
  });
}
