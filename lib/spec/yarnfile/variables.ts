/** The command and env of a component, with YARN Services' variables replaced by ours. */
import { PLACEHOLDER } from '../placeholder.ts';
import { toBoolean } from '../values.ts';
import { quote } from '../wording.ts';
import { Derived, type Draft } from '../convert/draft.ts';
import { convertEnv, substitute, VARIABLE } from '../convert/env.ts';
import type { Field } from '../convert/field.ts';

export const DOCKER_OPTION = 'Docker options are not supported yet. Remove it.';

const RUNTIME = 'YARN_CONTAINER_RUNTIME_';

/** If true the image's entry point runs, and the command is its arguments with commas between. */
const ENTRY_POINT = `${RUNTIME}DOCKER_RUN_OVERRIDE_DISABLE`;

/** These differ by container, so only a shell can fill them in. */
const PER_CONTAINER = new Map([
  ['COMPONENT_INSTANCE_NAME', 'HERDWICK_INSTANCE'],
  ['COMPONENT_ID', 'HERDWICK_INDEX'],
]);

const NOT_SUBSTITUTED =
  /^(USER|DOMAIN|CONTAINER_ID|CLUSTER_(ZK_QUORUM|FS_URI|FS_HOST)|SERVICE_(ZK_PATH|HDFS_DIR)|.+-\d+_(HOST|IP))$/;
const NOT_IN_ENVIRONMENT = /^(WORK_DIR|LOG_DIR|LOG_DIRS|LOCAL_DIRS|CONTAINER_ID|NM_HOST)$/;

export function convertLaunch(
  component: Field,
  { app, env: given, image }: { app: string; env: Map<string, Field>; image: boolean },
): Draft {
  const name = component.get('name').text;
  const constants = new Map([
    ['SERVICE_NAME', app],
    ['SERVICE_NAME.lc', app.toLowerCase()],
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

  const own = [...given].filter(([key, field]) => {
    if (key.startsWith(RUNTIME)) field.lose(DOCKER_OPTION);
    return !key.startsWith(RUNTIME);
  });
  const env = convertEnv(own, known);

  const field = component.get('launch_command');
  // An image may hold its own command.
  if (image && !field.used) return { command: PLACEHOLDER, env };
  if (typeof field.value !== 'string') {
    // Our schema would take a list, with its variables left as they are.
    field.refuse(
      field.given ? 'must be text, for a shell.' : 'is missing. Give the command to run.',
    );
    return { command: field, env };
  }
  const entryPoint = image && toBoolean(given.get(ENTRY_POINT)?.value);
  const line = entryPoint ? afterEntryPoint(field.value) : field.value;
  const command = fillCommand(line, field, known, given);
  field.source.spend(command.length);
  return { command: new Derived(command, field), env };
}

/** Only the image knows its entry point, so that part is left for the user to write. */
function afterEntryPoint(list: string): string {
  const words = list.split(',').map((word) => word.trim());
  const quoted = words.map((word) =>
    /^[\w./:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`,
  );
  return [PLACEHOLDER, ...quoted].join(' ');
}

function fillCommand(
  line: string,
  field: Field,
  known: Map<string, string>,
  env: Map<string, Field>,
): string {
  const quoted = singleQuoted(line);
  return substitute(line, (written, braced, bare, offset) => {
    const filled = known.get(braced ?? '');
    if (filled !== undefined) return filled;
    const name = braced ?? bare;
    const ours = braced && (env.has(braced) ? braced : PER_CONTAINER.get(braced));
    // YARN Services replaces text before any shell sees it, so inside single quotes too.
    if (ours) return quoted[offset] ? `'"\${${ours}}"'` : `\${${ours}}`;
    const lost = !name || (!env.has(name) && NOT_IN_ENVIRONMENT.test(name));
    if (lost || NOT_SUBSTITUTED.test(braced ?? '')) {
      const what = written.startsWith('{{') ? 'a {{VARIABLE}}' : quote(written);
      field.lose(`Herdwick has no value for ${what}. Write the value in its place.`);
    }
    return written;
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
