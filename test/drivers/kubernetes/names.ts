// Valid specs with awkward names, and the pods that they give.
import fc from 'fast-check';
import { parseSpec } from '../../../lib/spec/schema/parse.ts';
import { nameOf } from '../../../lib/state/model/names.ts';

export const SEED = 20_261_231;

/** Few letters, so that names often differ only in case, in `_` and `-`, or beyond a cut. */
const nameFrom = (letters: string) =>
  fc
    .tuple(
      fc.constantFrom(0, 0, 44, 50, 59, 62),
      fc.string({ unit: fc.constantFrom(...letters), minLength: 1, maxLength: 4 }),
    )
    .map(([length, end]) => ('a'.repeat(length) + end).slice(0, 63));

const lowerName = nameFrom('ab0_-').filter((name) => /^[a-z]/.test(name));
const roleName = nameFrom('aA0_-').filter((name) => !/-\d+$/.test(name));
const portName = nameFrom('aA0_-').filter((name) => /^[a-z]/i.test(name));

/** Each has passed the spec's own checks. */
export const specs = fc
  .tuple(lowerName, lowerName, fc.uniqueArray(roleName, { minLength: 1, maxLength: 12 }), portName)
  .map(([name, cluster, names, port]) => {
    const role = { command: 'serve', data: true, ports: [port], files: { a: { text: 'a' } } };
    return parseSpec({
      name,
      cluster,
      roles: Object.fromEntries(names.map((each) => [each, role])),
    });
  });

/** The fields of a request for each role's instances of these indexes. */
export function requestsOf(spec, indexes: number[]) {
  return Object.entries(spec.roles).flatMap(([role, { ports }]) =>
    indexes.map((index) => {
      const instance = nameOf({ role, index });
      const outline = { files: true, data: true };
      return { request: `run-1/${instance}/1`, role, instance, ports, outline };
    }),
  );
}
