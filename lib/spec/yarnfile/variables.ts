/** The command and env of a component, with YARN Services' variables replaced by ours. */
import { MAX_TEXT_LENGTH } from '../limits.ts';
import { quote } from '../wording.ts';
import { Derived, type Draft } from './draft.ts';
import type { Field } from './field.ts';

/** `${NAME}`, `$NAME`, and the two forms that YARN itself expands. */
const VARIABLE = /\$\{([\w.-]+)\}|\$([A-Za-z_]\w*)|\{\{\w+\}\}|<LOG_DIR>|<CPS>/g;

/** These differ by container, so only a shell can fill them in. */
const PER_CONTAINER = new Map([
  ['COMPONENT_INSTANCE_NAME', 'HERDWICK_INSTANCE'],
  ['COMPONENT_ID', 'HERDWICK_INDEX'],
]);

const NOT_SUBSTITUTED =
  /^(USER|DOMAIN|CONTAINER_ID|CLUSTER_(ZK_QUORUM|FS_URI|FS_HOST)|SERVICE_(ZK_PATH|HDFS_DIR)|.+-\d+_(HOST|IP))$/;
const NOT_IN_ENVIRONMENT = /^(WORK_DIR|LOG_DIR|LOG_DIRS|LOCAL_DIRS|CONTAINER_ID|NM_HOST)$/;

export function convertLaunch(component: Field, service: string, given: Map<string, Field>): Draft {
  const name = component.get('name').text;
  const constants = new Map([
    ['SERVICE_NAME', service],
    ['SERVICE_NAME.lc', service.toLowerCase()],
    ['COMPONENT_NAME', name],
    ['COMPONENT_NAME.lc', name.toLowerCase()],
  ]);
  const fillConstants = (text: string): string =>
    substitute(text, (written, braced) => constants.get(braced ?? '') ?? written);
  // Each env entry is a variable too, unless its own value is not known before the launch.
  const known = new Map(constants);
  for (const [key, { value }] of given) {
    const filled = typeof value === 'string' ? fillConstants(value) : undefined;
    if (filled !== undefined && filled.search(VARIABLE) < 0) known.set(key, filled);
  }

  const env = [...given].flatMap(([key, field]) => {
    if (key.startsWith('YARN_CONTAINER_RUNTIME_')) {
      field.lose('Docker options are not supported yet. Remove it.');
      return [];
    }
    return [[key, convertValue(field, known)] as const];
  });
  const command = convertCommand(component.get('launch_command'), known, given);
  return { command, env: Object.fromEntries(env) };
}

/** YARN passes env values through a shell, and we do not: any variable left in one is lost. */
function convertValue(field: Field, known: Map<string, string>): Field | Derived {
  if (typeof field.value !== 'string') return field;
  const value = substitute(field.value, (written, braced) => {
    const filled = known.get(braced ?? '');
    if (filled !== undefined) return filled;
    field.lose(
      `${quote(written)} cannot be filled in here. Write its value, or set this in the command.`,
    );
    return written;
  });
  return new Derived(
    value.replaceAll('${', () => '$${'),
    field,
  );
}

function convertCommand(
  field: Field,
  known: Map<string, string>,
  env: Map<string, Field>,
): Field | Derived {
  if (!field.given) field.refuse('is missing. Give the command to run.');
  if (typeof field.value !== 'string') return field;
  const quoted = singleQuoted(field.value);
  const command = substitute(field.value, (written, braced, bare, offset) => {
    const filled = known.get(braced ?? '');
    if (filled !== undefined) return filled;
    const name = braced ?? bare;
    const ours = braced && (env.has(braced) ? braced : PER_CONTAINER.get(braced));
    // YARN Services replaces text before any shell sees it, so inside single quotes too.
    if (ours) return quoted[offset] ? `'"\${${ours}}"'` : `\${${ours}}`;
    const lost = !name || (!env.has(name) && NOT_IN_ENVIRONMENT.test(name));
    if (lost || NOT_SUBSTITUTED.test(braced ?? '')) {
      field.lose(`Herdwick has no value for ${quote(written)}. Write the value in its place.`);
    }
    return written;
  });
  return new Derived(command, field);
}

/** Stops filling in once the text is too long to be valid, as variables can multiply its size. */
function substitute(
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

/** For each character of a command, whether a shell would see it inside single quotes. */
function singleQuoted(command: string): boolean[] {
  const inside: boolean[] = [];
  let open = '';
  for (let at = 0; at < command.length; at++) {
    const character = command[at];
    inside[at] = open === "'";
    if (character === '\\' && open !== "'") at++;
    else if (character === open) open = '';
    else if (!open && (character === "'" || character === '"')) open = character;
  }
  return inside;
}
