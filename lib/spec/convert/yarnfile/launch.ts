// Converts a component's command and env, with YARN Services' variables replaced by ours.
import { variableNameFault } from '../../schema/fields.ts';
import { PLACEHOLDER } from '../../schema/placeholder.ts';
import { toBoolean } from '../../schema/values.ts';
import { quote } from '../../wording.ts';
import { Derived, type Sketch } from '../sketch.ts';
import { convertEnv, substitute } from '../env.ts';
import type { Field } from '../field.ts';
import { ENTRY_POINT, RUNTIME } from './docker.ts';
import {
  isInheritable,
  NOT_IN_ENVIRONMENT,
  NOT_SUBSTITUTED,
  type Part,
  PER_CONTAINER,
  type Variables,
  uses,
  WORK_DIR,
} from './variables.ts';
import { inBash, shellWord } from './shell.ts';

const USES_WORK_DIR = /\$\{?WORK_DIR\b/;

/** A shell acts on these in a command, and not in the value of a variable. */
const SHELL_SYNTAX = /[\p{Cc}"'`$\\;&|<>(){}#~]/u;

/** Returns a role's `command` and `env`. `image` says whether the component runs in Docker. */
export function convertLaunch(
  component: Field,
  variables: Variables,
  image: boolean,
): { command: unknown; env: Sketch } {
  const { env: given, known } = variables;
  const field = component.get('launch_command');
  const entryPoint = image && toBoolean(given.get(ENTRY_POINT)?.value);
  // An image may hold its own command. Ours is then yet to be written, and can set no variables.
  const unwritten = entryPoint || (image && !field.used);
  const late = unwritten ? new Map<string, Part[]>() : variables.late;

  const own = [...given].filter(([key]) => !key.startsWith(RUNTIME) && !late.has(key));
  const env = convertEnv(own, known, isInheritable);

  if (image && !field.used) return { command: PLACEHOLDER, env };
  if (typeof field.value !== 'string') {
    // Our schema would take a list, with its variables left as they are.
    field.refuse(
      field.given ? 'must be text, for a shell.' : 'is missing. Give the command to run.',
    );
    return { command: field, env };
  }
  const line = fillCommand(
    entryPoint ? afterEntryPoint(field.value) : field.value,
    field,
    variables,
  );
  field.source.spend(line.length);
  if (!unwritten) return { command: new Derived(withExports(line, variables), field), env };
  if (USES_WORK_DIR.test(line)) field.lose('Herdwick does not set WORK_DIR. Write $PWD for it.');
  return { command: new Derived(line, field), env };
}

/**
 * Puts exports before a command for the variables that differ by container, as our env values are
 * the same throughout a role.
 */
function withExports(line: string, { env, late }: Variables): string {
  const exports = [...late].flatMap(([name, parts]) => {
    const entry = env.get(name);
    if (!entry || name.startsWith(RUNTIME)) return [];
    entry.note('differs by container, so the command exports it.');
    const words = parts.map((part) => {
      const word = typeof part === 'string' ? shellWord(part) : `"\${${part.variable}}"`;
      entry.source.spend(word.length);
      return word;
    });
    return `export ${name}=${words.join('')}; `;
  });
  const needsFolder =
    USES_WORK_DIR.test(line) || [...late.values()].some((parts) => uses(parts, WORK_DIR));
  return [needsFolder ? `export ${WORK_DIR}="$PWD"; ` : '', ...exports, inBash(line)].join('');
}

/**
 * Makes a command of an entry point's arguments. Only the image knows the entry point itself, so a
 * placeholder stands for it.
 */
function afterEntryPoint(list: string): string {
  return [PLACEHOLDER, ...list.split(',').map((word) => shellWord(word.trim()))].join(' ');
}

/** Fills in the variables of a command that are known now, and points the others at ours. */
function fillCommand(line: string, field: Field, { known, env }: Variables): string {
  const quoted = singleQuoted(line);
  return substitute(line, (written, braced, bare, offset) => {
    const filled = known.get(braced ?? '');
    if (filled !== undefined && !SHELL_SYNTAX.test(filled)) return filled;
    const entry = env.get(braced ?? '');
    if (braced && entry && (variableNameFault(braced) || braced.startsWith(RUNTIME))) {
      field.lose(`${quote(written)} cannot be a variable of the shell. Rename it.`);
      return written;
    }
    if (filled !== undefined) {
      entry?.note('reaches the command as text, where YARN Services lets the shell run it.');
    }
    const name = braced ?? bare;
    const ours = braced && (entry || braced === WORK_DIR ? braced : PER_CONTAINER.get(braced));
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

/** Returns, for each character of a command, whether a shell would see it inside single quotes. */
function singleQuoted(command: string): boolean[] {
  const inside: boolean[] = [];
  // Quoting starts afresh inside `$(…)`, even between double quotes.
  const closers: string[] = [];
  for (let at = 0; at < command.length; at++) {
    const character = command[at];
    const closer = closers.at(-1);
    inside[at] = closer === "'";
    if (character === closer) closers.pop();
    else if (closer === "'") continue;
    else if (character === '\\') at++;
    else if (character === '`') closers.push('`');
    else if (character === '(' && (closer !== '"' || command[at - 1] === '$')) closers.push(')');
    else if (closer !== '"' && (character === "'" || character === '"')) closers.push(character);
  }
  return inside;
}
