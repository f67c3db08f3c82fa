// The shape that Slider's files share, and how Slider reads a value in one.
import { quote } from '../../wording.ts';
import type { Field } from '../field.ts';
import { NO_MASTER } from './keys.ts';

/** The keys at the top of each of Slider's files. */
export const TREE_KEYS = ['schema', 'metadata', 'global', 'components', 'credentials'];

const SCHEMA = 'http://example.org/specification/v2.0.0';
const MASTER = 'slider-appmaster';

/** The sections of one of Slider's files. */
export interface Tree {
  global: Field;
  credentials: Field;
  /** The components by name, without the application master. */
  components: Map<string, Field>;
}

/** Looks up a component's setting, which is `global`'s unless it has its own, even an empty one. */
export type Settings = (key: string) => Field;

/** Checks a file's outer form, and returns its sections. */
export function readTree(root: Field): Tree {
  root.expectKeys(TREE_KEYS);
  const schema = root.get('schema');
  if (schema.given && schema.text !== SCHEMA) {
    schema.refuse(`must be ${SCHEMA}, the only version that Slider read.`);
  }
  const components = new Map(root.get('components').entries());
  for (const [, field] of components.get(MASTER)?.entries() ?? []) {
    if (field.used) field.note(NO_MASTER);
  }
  components.delete(MASTER);
  return { global: root.get('global'), credentials: root.get('credentials'), components };
}

/** Returns the look-up for one component. */
export function settingsOf(component: Field, global: Field): Settings {
  return (key) => component.get(key).or(global.get(key));
}

/** Reads a number as Java's `Integer.decode` does: `0x10` and `#10` are 16, and `010` is 8. */
export function integer(field: Field): number | undefined {
  const [, sign, hex, octal] = /^([+-]?)(?:(?:0x|#)([\da-f]+)|0(\d+))$/i.exec(field.text) ?? [];
  if (sign === undefined) return field.integer();
  if (octal && /[89]/.test(octal)) {
    field.refuse(
      `Slider reads a leading 0 as octal, which ${quote(field.text)} is not. Remove it.`,
    );
    return undefined;
  }
  const size = hex ? parseInt(hex, 16) : parseInt(octal ?? '', 8);
  if (octal && size !== Number(octal)) {
    field.note(`is ${size}, as Slider reads a leading 0 as octal.`);
  }
  return sign === '-' ? 0 - size : size;
}

/** Reads a count of seconds as one of our durations. `fallback` is Slider's default. */
export function seconds(field: Field, fallback: number): string | undefined {
  return field.seconds(integer(field) ?? fallback);
}
