import { join } from 'node:path';
import { ESLint } from 'eslint';
import ts from 'typescript-eslint';
import { expect, test } from 'vitest';
import { ROOT } from './support/bin.ts';

// The rules on imports need no types, and without them the files need not exist.
const eslint = new ESLint({ cwd: ROOT, overrideConfig: ts.configs.disableTypeChecked });

async function complaints(folder, text, file = 'probe.ts') {
  const [{ messages }] = await eslint.lintText(text, { filePath: join(ROOT, folder, file) });
  return messages.map(({ message }) => message);
}

test.each([
  ['lib/state', "import '../store/store.ts';", 'lib/state may not import lib/store.'],
  ['lib/state', "export * from '../store/store.ts';", 'lib/state may not import lib/store.'],
  ['lib/state/queries', "import '../actions/run.ts';", 'may not import lib/state/actions.'],
  ['lib/state/review', "import '../index.ts';", 'lib/state/review may not import lib/state.'],
  ['lib/store', "import '../state/model/step.ts';", 'only through lib/state/index.ts.'],
  ['lib/cli', "export { tick } from '../state/index.ts';", 'lib/cli may not import lib/state.'],
  ['lib/sidecar', "await import('../store/store.ts');", 'lib/sidecar may not import lib/store.'],
  ['lib/drivers/kit', "import '../local/hosts.ts';", 'lib/drivers/kit may not import lib/drivers.'],
  ['functions', "import '../bin/main.ts';", 'functions may not import bin.'],
  ['functions', "import '../lib/store/backends/postgres/url.ts';", 'may not import lib/store/b'],
  ['lib/spec', "import '../../test/support/bin.ts';", 'lib/spec may not import ../../test'],
  ['functions', "import 'node:fs';", "'node:fs' import is restricted"],
  ['lib/drivers/kubernetes', 'Date.parse(String(Date.now()));', 'Use the clock'],
  ['lib/state/views', "import '../model/draft.ts';", 'Queries and views only read.'],
  ['lib/state/actions', 'declare const draft: { full: 1 }; String(draft.full);', "commit's budget"],
  [
    'lib/state/review',
    'const draft = [1]; for (const i of draft.keys()) String(i);',
    "commit's budget",
  ],
  ['lib/drivers/local', 'setTimeout(() => {}, 1);', 'Use the clock'],
  [
    'lib/drivers/new',
    "import { systemClock as c } from '../../base/clock.ts'; c.now();",
    'Use the clock',
  ],
])('%s may not %s', async (folder, text, complaint) => {
  expect(await complaints(folder, text)).toEqual([expect.stringContaining(complaint)]);
});

test.each([
  ['lib/store', "import '../state/index.ts';"],
  ['lib/state/steps', "import '../model/step.ts';"],
  ['functions', "import '../lib/spec/spec.ts';"],
  ['bin', "import '../lib/cli/exit.ts'; import 'node:fs';"],
])('%s may %s', async (folder, text) => {
  expect(await complaints(folder, text)).toEqual([]);
});

test('a cycle is refused, even one of types', async () => {
  expect(
    await complaints('lib/store', "export type { Table } from './table.ts';", 'item.ts'),
  ).toEqual([expect.stringMatching(/^This closes a cycle: table.ts -> .*item.ts.$/)]);
});
