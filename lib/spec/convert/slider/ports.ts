// Converts the settings of appConfig.json that have Slider choose a port.
import { MAX_NAME_LENGTH, MAX_PORTS } from '../../schema/limits.ts';
import { portVariable } from '../../spec.ts';
import { Derived } from '../sketch.ts';
import type { Field } from '../field.ts';

const ALLOCATED = /^\$\{([\w-]+)\.ALLOCATED_PORT\}(?:\{DEFAULT_(\d+)\})?(?:\{PER_CONTAINER\})?$/;

/** Leaves room for a number that tells two names apart. */
const MAX_STEM_LENGTH = MAX_NAME_LENGTH - 3;

/** Each role's ports, by the variable that gives their number. */
export type Ports = Map<string, Map<string, Derived>>;

/** If a setting asks for a port and nothing else, adds that to its role's and returns true. */
export function takePort(key: string, field: Field, ports: Ports): boolean {
  const [, role, preferred] = ALLOCATED.exec(field.text) ?? [];
  if (!role) return false;
  const own = ports.get(role);
  if (!own) field.lose('this port is for a component that resources.json lacks. Remove it.');
  else if (own.size >= MAX_PORTS) field.lose(`a role has at most ${MAX_PORTS} ports. Remove it.`);
  else {
    const stem = stemOf(key);
    let name = stem;
    for (let count = 2; own.has(portVariable(name)); count++) name = `${stem}_${count}`;
    own.set(portVariable(name), new Derived(name, field));
    field.note(`becomes a port of ${role}. Its command finds the number in ${portVariable(name)}.`);
    if (Number(preferred) > 0) {
      field.lose('a port is either fixed or any free one. Remove {DEFAULT_...}.');
    }
  }
  return true;
}

/** `site.storm-site.ui.port` gives `ui`, and `site.server.port` gives `server`. */
function stemOf(key: string): string {
  const stem = key
    .replace(/^site\.(global\.|[\w-]+-site\.)?/, '')
    .replace(/[._-]port$/i, '')
    .replace(/\W/g, '_');
  return (/^[a-z]/i.test(stem) ? stem : `port${stem}`).slice(0, MAX_STEM_LENGTH);
}
