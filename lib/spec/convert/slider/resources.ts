// Converts what resources.json says of a role.
import { toNumber } from '../../schema/values.ts';
import { noSuchSetting } from '../../wording.ts';
import { Derived, type Sketch } from '../sketch.ts';
import type { Field } from '../field.ts';
import { convertFailures } from './failures.ts';
import { GLOBAL_KEY, KEY, LOST, NOTED, RESOURCE_KEYS } from './keys.ts';
import { convertPlacement } from './placement.ts';
import { integer, settingsOf, type Tree } from './tree.ts';

const DEFAULT = { memoryMb: 256, vcores: 1 };
const CARRIED = Object.values(KEY);
const GLOBAL_ONLY = Object.values(GLOBAL_KEY);

/**
 * Returns a role's size, resources, placement and thresholds, with Slider's defaults written out.
 */
export function convertResources(component: Field, global: Field): Sketch {
  const setting = settingsOf(component, global);
  const instances = setting(KEY.instances);
  if (!instances.given) instances.note('is missing, so the role has 0 instances, as in Slider.');
  const priority = setting(KEY.priority);
  if (!priority.given) priority.note('is missing. Slider needs it, but Herdwick assigns one.');
  noteUniqueNames(setting(KEY.uniqueNames));
  return {
    instances: new Derived(integer(instances) ?? 0, instances),
    priority: new Derived(integer(priority), priority),
    resources: {
      memory: convertSize(setting(KEY.memory), DEFAULT.memoryMb),
      vcores: convertSize(setting(KEY.vcores), DEFAULT.vcores),
    },
    // Slider replaces a container even after exit 0.
    restart: 'always',
    placement: convertPlacement(setting),
    ...convertFailures(setting, global),
  };
}

/** Reports each key that is not carried over. */
export function checkResourceKeys({ global, components }: Tree): void {
  for (const section of [global, ...components.values()]) {
    for (const [key, field] of section.entries()) {
      if (CARRIED.includes(key) || !field.used) continue;
      const note = NOTED.get(key);
      if (note) field.note(note);
      else if (!GLOBAL_ONLY.includes(key)) field.lose(LOST.get(key) ?? unknown(key));
      // A file that Slider has resolved repeats `global` in each component.
      else if (field.text !== global.get(key).text) {
        field.lose('Slider reads this only from "global". Move it there, or remove it.');
      }
    }
  }
}

function unknown(key: string): string {
  if (/^(env|site)\./.test(key))
    return 'Slider reads this only from appConfig.json. Move it there.';
  return noSuchSetting(key, RESOURCE_KEYS);
}

/**
 * Converts memory or vcores. What is no plain number, such as `max`, is left for the schema to
 * judge.
 */
function convertSize(field: Field, fallback: number): Field | Derived {
  const numeric = toNumber(field.value) !== undefined || /^(0x|#)/i.test(field.text);
  return field.given && !numeric ? field : new Derived(integer(field) ?? fallback, field);
}

/** Slider makes a role of each instance to give it a lasting name, which all of ours have. */
function noteUniqueNames(field: Field): void {
  if (field.constant === 'TRUE') {
    field.note(
      'instances are named ROLE-0, ROLE-1 in place of ROLE1, ROLE2, and their failures count together.',
    );
  } else if (field.used && field.constant !== 'FALSE') {
    field.note('is false, as Slider takes only "true" for true.');
  }
}
