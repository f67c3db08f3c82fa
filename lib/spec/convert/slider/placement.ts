// Converts Slider's placement policy, which is a mask of bits.
import { Derived, type Sketch } from '../sketch.ts';
import type { Field } from '../field.ts';
import { KEY } from './keys.ts';
import { integer, seconds, type Settings } from './tree.ts';

const BIT = { strict: 1, anywhere: 2, antiAffinity: 4, noFlex: 16 };
const KNOWN_BITS = BIT.strict | BIT.anywhere | BIT.antiAffinity | BIT.noFlex;
const DEFAULT_ESCALATE_SECONDS = 30;

/** Returns a role's `placement`. */
export function convertPlacement(setting: Settings): Sketch {
  const mask = readMask(setting(KEY.policy));
  const spread = (mask & BIT.antiAffinity) !== 0;
  // Anti-affinity uses no history, and either of these two overrides strict.
  const anywhere = spread || (mask & BIT.anywhere) !== 0;
  const policy = anywhere ? 'anywhere' : mask & BIT.strict ? 'strict' : 'sticky';
  const delay = setting(KEY.escalateAfter);
  return {
    policy,
    escalateAfter:
      policy === 'sticky' || delay.given
        ? new Derived(seconds(delay, DEFAULT_ESCALATE_SECONDS), delay)
        : undefined,
    spread: spread || undefined,
    label: convertLabel(setting(KEY.label)),
  };
}

function readMask(field: Field): number {
  const mask = integer(field) ?? 0;
  if (mask < 0 || mask >= 2 ** 31) {
    field.refuse(`must be 0, or a sum of ${Object.values(BIT).join(', ')}, not ${mask}.`);
    return 0;
  }
  if (mask & BIT.noFlex)
    field.lose(`a role cannot be left out of flexing. Subtract ${BIT.noFlex}.`);
  const unknown = mask & ~KNOWN_BITS;
  if (unknown) field.lose(`Slider has no policy ${unknown}. Subtract it.`);
  return mask;
}

function convertLabel(label: Field): Field | undefined {
  if (!/&&|\|\|/.test(label.text)) return label.used ? label : undefined;
  label.lose('a role can have only one label, and YARN refuses && and || too. Keep one.');
  return undefined;
}
