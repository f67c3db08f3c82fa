import picocolors from 'picocolors';
import type { RunState } from '../../protocol/api.ts';

export type Colours = ReturnType<typeof picocolors.createColors>;

/** All that rendering needs to know of the world. Sizes are infinite off a terminal. */
export interface Display {
  colours: Colours;
  width: number;
  height: number;
  now: number;
}

export function isTerminal(stream: NodeJS.WriteStream): boolean {
  return Boolean(stream.isTTY) && process.env.TERM !== 'dumb';
}

export function displayOf(stream: NodeJS.WriteStream): Display {
  const terminal = isTerminal(stream);
  return {
    colours: picocolors.createColors(terminal && !process.env.NO_COLOR),
    // A terminal that nobody has sized reports zeros.
    width: terminal ? stream.columns || 80 : Infinity,
    height: terminal ? stream.rows || 24 : Infinity,
    now: Date.now(),
  };
}

/** An app's state in one word. */
export function stateWord(
  app: { state: RunState; degraded: boolean; stale?: string },
  colours: Colours,
): string {
  const flaws = [app.state === 'running' && app.degraded && 'degraded', app.stale && 'stale'];
  if (flaws.some(Boolean))
    return colours.yellow(`${app.state} (${flaws.filter(Boolean).join(', ')})`);
  if (app.state === 'running' || app.state === 'succeeded') return colours.green(app.state);
  if (app.state === 'pending' || app.state === 'stopping') return colours.yellow(app.state);
  return app.state === 'failed' ? colours.red(app.state) : app.state;
}
