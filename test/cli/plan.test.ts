/** A change of files, from the two specs to the lines that `plan` prints. */
import fc from 'fast-check';
import picocolors from 'picocolors';
import { expect, test } from 'vitest';
import { renderLineChanges } from '../../lib/cli/render/line-changes.ts';
import { renderPlan } from '../../lib/cli/render/plan.ts';
import { parseSpec } from '../../lib/spec/schema/parse.ts';
import { differences } from '../../lib/state/queries/differences.ts';
import { app } from '../spec/helpers.ts';

const look = { colours: picocolors.createColors(false), width: 80, height: 24, now: 0 };

function planOf(old: object, spec: object): string[] {
  const changes = differences(parseSpec(old), parseSpec(spec));
  return renderPlan({ action: 'update', changes, effects: [], restarts: [] }, look);
}

const withFile = (file: object) => app({ files: { 'a.js': file } });
const numbered = [...Array(500).keys()].map((at) => `line ${at + 1}\n`).join('');

test('an edited text shows its changed lines', () => {
  const edited = numbered.replace('line 2\n', 'two\n\x1b[31mred\n').replace('499\n', '499\r\n');
  expect(planOf(withFile({ text: numbered }), withFile({ text: edited }))).toEqual([
    '  ~ roles.web.files.a.js.text:',
    '    - 2: line 2',
    '    + 2: two',
    '    + 3: red',
    '    - 499: line 499',
    '    + 500: line 499\\r',
  ]);
});

test('other content shows as its size and checksum', () => {
  const abc = '"3 bytes, sha256 ba7816bf8f01"';
  expect(planOf(app(), withFile({ text: 'abc' }))).toEqual([
    `  + roles.web.files.a.js: {"text":${abc}}`,
  ]);
  expect(planOf(withFile({ base64: '' }), withFile({ base64: btoa('abc') }))).toEqual([
    `  ~ roles.web.files.a.js.base64: "0 bytes, sha256 e3b0c44298fc" -> ${abc}`,
  ]);
  const db = { command: 'db', env: { text: 'kept' }, files: { a: { base64: btoa('abc') } } };
  const [line] = planOf(app({}, { db }), app());
  expect(line).toContain(`"env":{"text":"kept"},"ports":[],"files":{"a":{"base64":${abc}}}`);
});

test('a text that is all new stays within a screen', () => {
  const lines = planOf(withFile({ text: 'x'.repeat(9000) }), withFile({ text: numbered }));
  expect(lines).toHaveLength(22);
  expect(lines.at(-1)).toBe('    ... and 482 more lines');
  expect(lines.join('\n').length).toBeLessThan(1000);
});

test('without the lines shown, two texts are the same', () => {
  const text = fc.array(fc.constantFrom('a', 'b', 'c', ''), { minLength: 1, maxLength: 10 });
  const property = fc.property(text, text, (from, to) => {
    const shown = renderLineChanges(from.join('\n'), to.join('\n'), look);
    const rest = (lines: string[], sign: string) =>
      lines.filter((line, at) => !shown.includes(`${sign} ${at + 1}: ${line}`));
    expect(rest(from, '-')).toEqual(rest(to, '+'));
  });
  fc.assert(property, { seed: 20_261_226, numRuns: 300 });
});
