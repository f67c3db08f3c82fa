import type { Plan } from '../../protocol/api.ts';
import type { Look } from './look.ts';
import { printable } from './text.ts';

export function renderPlan({ changes, effects }: Plan, { colours }: Look): string[] {
  const show = (value: unknown): string => printable(JSON.stringify(value));
  const lines = changes.map(({ key, from, to }) => {
    const name = printable(key);
    if (from === undefined) return colours.green(`+ ${name}: ${show(to ?? null)}`);
    if (to === undefined) return colours.red(`- ${name}: ${show(from)}`);
    return colours.yellow(`~ ${name}: ${show(from)} -> ${show(to)}`);
  });
  return [...lines, ...effects.map(printable)].map((line) => `  ${line}`);
}
