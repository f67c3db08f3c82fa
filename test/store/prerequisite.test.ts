import { expect, test } from 'vitest';
import { verdictOn, type Prerequisite } from '../support/prerequisite.ts';

const present: Prerequisite = { name: 'node', probe: [process.execPath, '-e', ''] };
const broken: Prerequisite = { name: 'a module', probe: [process.execPath, '-e', 'throw 1'] };
const absent: Prerequisite = { name: 'a program', probe: ['./no-such-program'] };

test('a tier runs when all that it needs is there', () => {
  expect(verdictOn([present], { CI: 'true' })).toEqual({ action: 'run' });
});

test('a tier names what is missing, and skips everywhere but in CI', () => {
  const reason = 'needs a module and a program';
  expect(verdictOn([present, broken, absent], {})).toEqual({ action: 'skip', reason });
  expect(verdictOn([broken, absent], { CI: 'true' })).toEqual({ action: 'fail', reason });
});
