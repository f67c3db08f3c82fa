// Changes to JSON data that keep it well-formed, so that they get past the syntax.
import type { Random } from '../../support/random.ts';
import { NUMBERS, repeats, textMutator } from './text.ts';

const ODD_KEYS = ['__proto__', 'constructor', 'toString', 'valueOf', 'length', '', '0', '<<'];
const ODD_VALUES = [
  ...[null, true, false, '', ' ', 0, -1, 0.5, 2 ** 31, 1e308, 'max', 'unlimited', [], {}],
  ...[
    [null],
    [[]],
    [{}],
    { toString: 1, valueOf: 1 },
    { length: 2 ** 32 },
    ...ODD_KEYS,
    ...NUMBERS,
  ],
];

/** Well past the readers' limit. Shapes deep enough to fill a stack are written as text. */
const MAX_DEPTH = 200;

const isTree = (value: unknown): value is object => typeof value === 'object' && value !== null;

function nodesOf(value: unknown, path: string[] = []): { path: string[]; value: unknown }[] {
  const children = isTree(value) ? Object.entries(value) : [];
  return [{ path, value }, ...children.flatMap(([key, each]) => nodesOf(each, [...path, key]))];
}

/** By entries, since an assignment to `__proto__` would make no key. */
function withEntries(tree: object, change: (entries: [string, unknown][]) => [string, unknown][]) {
  const entries = change(Object.entries(tree));
  return Array.isArray(tree) ? entries.map(([, value]) => value) : Object.fromEntries(entries);
}

function replaced(tree, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  return withEntries(tree, (entries) =>
    entries.map(([name, old]) => [name, name === key ? replaced(old, rest, value) : old]),
  );
}

/** Keys and whole branches are borrowed from `donors`. A change adds about `maxLength` at most. */
export function treeMutator(donors: unknown[], words: string[], maxLength: number) {
  const spare = donors.flatMap((donor) => nodesOf(donor)).filter(({ path }) => path.length > 0);
  const mutateText = textMutator(words, maxLength);

  return (tree: unknown, random: Random): unknown => {
    const { path, value } = random.pick(nodesOf(tree));
    const anyKey = () =>
      random.chance(0.3) ? random.pick(ODD_KEYS) : random.pick(spare).path.at(-1);
    const sameKey = spare.filter((node) => node.path.at(-1) === path.at(-1));
    const edit = (change) => () =>
      withEntries(value, (entries) => {
        const at = random.between(0, Math.max(entries.length - 1, 0));
        return entries.toSpliced(at, 1, ...change(entries[at] ?? ['a', 'a']));
      });
    const copies = ([key, each]) => {
      const length = repeats(random, maxLength / JSON.stringify([key, each]).length);
      const named = (at) => (typeof each?.name === 'string' ? { ...each, name: `n${at}` } : each);
      return [[key, each], ...Array.from({ length }, (_, at) => [`${key}${at}`, named(at)])];
    };
    const nested = () =>
      Array.from({ length: repeats(random, MAX_DEPTH) }).reduce(
        (inner) => (random.chance(0.5) ? [inner] : { [anyKey()]: inner }),
        value,
      );
    const ofTree = [
      edit(() => []),
      edit(([, each]) => [[anyKey(), each]]),
      edit(([key, each]) => [[mutateText(key, random), each]]),
      edit((entry) => [entry, [anyKey(), random.pick(spare).value]]),
      edit(copies),
    ];
    const ofLeaf = () => mutateText(String(value), random);
    const changes = [
      () => random.pick(ODD_VALUES),
      () => random.pick(sameKey.length > 0 ? sameKey : spare).value,
      nested,
      ...(isTree(value) ? ofTree : [ofLeaf, ofLeaf, ofLeaf, () => random.pick(words)]),
    ];
    return replaced(tree, path, random.pick(changes)());
  };
}
