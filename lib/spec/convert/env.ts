/** Env entries, which Slider and YARN Services both fill in and then pass through a shell. */
import { variableNameFault } from '../fields.ts';
import { MAX_TEXT_LENGTH } from '../limits.ts';
import { Derived, type Draft } from './draft.ts';
import type { Field } from './field.ts';

/** `${NAME}`, `$NAME`, and the forms that YARN itself expands. */
export const VARIABLE = /\$\{([\w.@/-]+)\}|\$([A-Za-z_]\w*)|\{\{\w+\}\}|<LOG_DIR>|<CPS>/g;

/** Only these are quoted in a message: any other `$word` may be the tail of a password. */
const WELL_KNOWN =
  /^(<\w+>|\$\{?(PATH|HOME|PWD|USER(_NAME)?|DOMAIN|CLASSPATH|LD_LIBRARY_PATH|(JAVA|HADOOP)_HOME|(LOG|WORK)_DIR|AGENT_(LOG|WORK)_ROOT|CONTAINER_ID|COMPONENT_(ID|INSTANCE_NAME)|(NN|ZK)_HOST)\}?)$/;

/** The quotes, colon and comma around an entry in JSON. */
const ENTRY_OVERHEAD = 6;

/** `known` has the values of the `${NAME}` variables that can be filled in now. */
export function convertEnv(given: Iterable<[string, Field]>, known: Map<string, string>): Draft {
  const entries = [...given].flatMap(([name, field]) => {
    field.source.spend(name.length + ENTRY_OVERHEAD);
    const fault = variableNameFault(name);
    if (fault) field.lose(fault);
    return fault ? [] : [[name, convertValue(field, known)] as const];
  });
  return Object.fromEntries(entries);
}

/** No shell reads our env values, so any variable that is left in one is lost. */
function convertValue(field: Field, known: Map<string, string>): Field | Derived {
  if (typeof field.value !== 'string') return field;
  const value = substitute(field.value, (written, braced) => {
    const filled = known.get(braced ?? '');
    if (filled !== undefined) return filled;
    const what = WELL_KNOWN.test(written) ? `"${written}"` : 'a variable in it';
    field.lose(`${what} cannot be filled in here. Write its value, or set this in the command.`);
    return written;
  });
  field.source.spend(value.length);
  // Unescaped, `${a.b}` would be a reference to a peer.
  return new Derived(
    value.replaceAll('${', () => '$${'),
    field,
  );
}

/** Stops filling in once the text is too long to be valid, as variables can multiply its size. */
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
