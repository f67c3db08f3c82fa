// Works out the values of YARN Services' variables for one component.
import { variableNameFault } from '../../schema/fields.ts';
import { substitute, VARIABLE } from '../env.ts';
import type { Field } from '../field.ts';

/** Text, or a variable of the container, whose value is known only at its launch. */
export type Part = string | { variable: string };

/** A component's variables, sorted by when their values are known. */
export interface Variables {
  /** The env entries, as the Yarnfile has them. */
  env: Map<string, Field>;
  /** The variables whose values are known now. */
  known: Map<string, string>;
  /** The env entries whose values differ by container. */
  late: Map<string, Part[]>;
}

/** YARN Services' variables that differ by container, each with ours that has the same value. */
export const PER_CONTAINER = new Map([
  ['COMPONENT_INSTANCE_NAME', 'HERDWICK_INSTANCE'],
  ['COMPONENT_ID', 'HERDWICK_INDEX'],
]);

/** The container's folder. Herdwick has no such variable, but a command starts there. */
export const WORK_DIR = 'WORK_DIR';

/** YARN Services fills these in, and we have nothing to put in their place. */
export const NOT_SUBSTITUTED =
  /^(USER|DOMAIN|CONTAINER_ID|CLUSTER_(ZK_QUORUM|FS_URI|FS_HOST)|SERVICE_(ZK_PATH|HDFS_DIR)|.+-\d+_(HOST|IP))$/;

/** YARN sets these in its containers, and our other drivers do not. */
export const NOT_IN_ENVIRONMENT = /^(LOG_DIR|LOG_DIRS|LOCAL_DIRS|CONTAINER_ID|NM_HOST)$/;

/** Whether an env entry that names itself means what the container inherits, and not a value of YARN's. */
export function isInheritable(name: string): boolean {
  const yarns = NOT_SUBSTITUTED.test(name) || NOT_IN_ENVIRONMENT.test(name);
  return !yarns && name !== WORK_DIR && !PER_CONTAINER.has(name);
}

/**
 * Sorts a component's variables. An entry that needs an unknown one is neither `known` nor `late`.
 */
export function variablesOf(app: string, component: string, env: Map<string, Field>): Variables {
  const constants = new Map([
    ['SERVICE_NAME', app],
    ['SERVICE_NAME.lc', app.toLowerCase()],
    ['COMPONENT_NAME', component],
    ['COMPONENT_NAME.lc', component.toLowerCase()],
  ]);
  const texts = [...env].flatMap(([name, { value }]) =>
    typeof value === 'string' ? [[name, value] as const] : [],
  );
  // Each env entry is a variable too.
  const known = new Map(constants);
  for (const [name, text] of texts) {
    const filled = substitute(text, (written, braced) => constants.get(braced ?? '') ?? written);
    if (filled.search(VARIABLE) < 0) known.set(name, filled);
  }
  const late = new Map<string, Part[]>();
  for (const [name, text] of texts) {
    let complete = !variableNameFault(name);
    let differs = false;
    const parts = split(text, (written, braced = '', bare) => {
      if ((braced || bare) === name && isInheritable(name) && !known.has(name))
        return [{ variable: name }];
      const value = known.get(braced);
      const variable = (braced || bare) === WORK_DIR ? WORK_DIR : PER_CONTAINER.get(braced);
      complete &&= (value ?? variable) !== undefined;
      differs ||= value === undefined;
      return [value ?? (variable ? { variable } : written)];
    });
    if (complete && differs) late.set(name, parts);
  }
  return { env, known, late };
}

/** Splits a text into parts, with what `fill` returns in place of each variable. */
export function split(
  text: string,
  fill: (written: string, braced?: string, bare?: string) => Part[],
): Part[] {
  const parts: Part[] = [];
  let end = 0;
  for (const { 0: written, 1: braced, 2: bare, index } of text.matchAll(VARIABLE)) {
    parts.push(text.slice(end, index), ...fill(written, braced, bare));
    end = index + written.length;
  }
  return [...parts, text.slice(end)].filter((part) => part !== '');
}

/** Whether any of the parts is this variable. */
export function uses(parts: Part[], variable: string): boolean {
  return parts.some((part) => typeof part !== 'string' && part.variable === variable);
}
