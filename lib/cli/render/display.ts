// What the renderers know of where their output goes. It is passed in, so they need no terminal.
import picocolors from 'picocolors';
import type { RunState } from '../../protocol/api.ts';

export type Colours = ReturnType<typeof picocolors.createColors>;

/** The colours, the size and the present time. Sizes are infinite off a terminal. */
export interface Display {
  colours: Colours;
  width: number;
  height: number;
  now: number;
}

/** Whether a stream is a terminal that can take colours and be redrawn. */
export function isTerminal(stream: NodeJS.WriteStream): boolean {
  return Boolean(stream.isTTY) && process.env.TERM !== 'dumb';
}

/** Describes a stream as it is now. Call it again for each frame, as a terminal can be resized. */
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

/** Returns an app's state in colour, with `degraded` or `stale` after it if they apply. */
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
