// A parser with one bug of each kind, for testing the harness. Its input names the bug.
import assert from 'node:assert/strict';
import { plainError, type Target } from './target.ts';

function hoard(make: () => unknown): never {
  for (const kept = []; ;) kept.push(make());
}

const BUGS = {
  backtracking: () => /^(a+)+$/.test(`${'a'.repeat(64)}!`),
  heap: () => hoard(() => new Array(1 << 20).fill(0.5)),
  buffers: () => hoard(() => Buffer.alloc(1 << 24, 1)),
  'type error': () => null.length,
  recursion: () => 1 + BUGS.recursion(),
  'wrapped accident': () => {
    throw new Error("Refused: Cannot read properties of null (reading 'length')");
  },
  'wrong result': () => assert.fail('it is not what was written'),
  pollution: () => ({}['__proto__'].admin = true),
  waiting: () => new Promise(() => {}),
  refusal: () => {
    throw new Error('Refused: it is not valid.');
  },
};

const targetWith = (...bugs: string[]): Target<string> => ({
  seeds: ['valid'],
  hostile: Object.fromEntries(bugs.map((bug) => [bug, () => bug])),
  mutate: (input) => input,
  read: (input) => BUGS[input]?.(),
  refuses: plainError(/^Refused/),
  inputsPerRound: 1,
});

export const TARGETS = {
  spinning: targetWith('backtracking'),
  waiting: targetWith('waiting'),
  greedy: targetWith('heap', 'buffers'),
  unclear: targetWith('type error', 'refusal', 'recursion', 'wrapped accident'),
  wrong: targetWith('wrong result', 'pollution'),
};
