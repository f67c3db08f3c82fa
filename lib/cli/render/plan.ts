// Renders what applying a spec changes.
import type { Plan } from '../../protocol/api.ts';
import { renderLineChanges } from './line-changes.ts';
import type { Display } from './display.ts';
import { printable } from './text.ts';

/** The key of a file's text, whose change is shown line by line. */
const FILE_TEXT = /^(roles\.[\w-]+\.)?files\..+\.text$/;

/** Returns a line for each changed key, and then the effects on containers. */
export function renderPlan({ changes, effects }: Plan, display: Display): string[] {
  const { colours } = display;
  const show = (value: unknown): string => printable(JSON.stringify(value));
  const lines = changes.flatMap(({ key, from, to }) => {
    const name = printable(key);
    if (from === undefined) return colours.green(`+ ${name}: ${show(to ?? null)}`);
    if (to === undefined) return colours.red(`- ${name}: ${show(from)}`);
    if (FILE_TEXT.test(key) && typeof from === 'string' && typeof to === 'string') {
      const edits = renderLineChanges(from, to, display).map((line) => `  ${line}`);
      return [colours.yellow(`~ ${name}:`), ...edits];
    }
    return colours.yellow(`~ ${name}: ${show(from)} -> ${show(to)}`);
  });
  return [...lines, ...effects.map(printable)].map((line) => `  ${line}`);
}
