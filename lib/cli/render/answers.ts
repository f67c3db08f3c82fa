// Renders workers' answers to a message.
import type { Answer } from '../../protocol/messages.ts';
import type { Display } from './display.ts';
import { linesOf, printable } from './text.ts';

/** Returns one line for each worker, however many lines its error had. */
export function renderAnswers(answers: Answer[], { colours }: Display): string[] {
  const width = answers.reduce((widest, { instance }) => Math.max(widest, instance.length), 0);
  return answers.map(({ instance, state, result, error }) => {
    const outcome =
      state === 'succeeded'
        ? `${colours.green('ok')}      ${printable(JSON.stringify(result) ?? '')}`
        : `${colours.red('failed')}  ${linesOf(error ?? '').join(' ')}`;
    return `${instance.padEnd(width)}  ${outcome}`.trimEnd();
  });
}
