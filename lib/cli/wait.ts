import type { Client } from '../client/client.ts';
import { follow } from '../client/follow.ts';
import { isFinal, type Status } from '../protocol/api.ts';
import { MAX_TIMER_MS } from '../protocol/clock.ts';
import { CliError, EXIT } from './exit.ts';
import { liveLines } from './live.ts';
import { outageTeller, print, printJson, tell } from './output.ts';
import { isTerminal, lookOf } from './render/look.ts';
import { renderProblems } from './render/problems.ts';
import { renderCounts, renderReasons } from './render/progress.ts';
import { clip, linesOf } from './render/text.ts';

/** Even a wait with no time at all looks once, so that `--timeout 0` is a check. */
const FIRST_LOOK_MS = 3_000;

const GOALS = {
  ready: ({ state, settled }: Status) => (state === 'running' && settled) || state === 'succeeded',
  ended: ({ state }: Status) => isFinal(state) && state !== 'failed',
  /** For `stop` and `kill`, which have done their job however the run ended. */
  gone: ({ state }: Status) => isFinal(state),
};

export type Goal = keyof typeof GOALS;

export interface WaitOptions {
  json?: boolean;
  /** Milliseconds. */
  timeout?: number;
}

/** Shows progress on stderr, prints the outcome, and throws unless the goal was reached. */
export async function waitFor(
  client: Client,
  app: string,
  goal: Goal,
  { json, timeout }: WaitOptions,
): Promise<void> {
  const signal = deadline(timeout);
  const progress = isTerminal(process.stderr) ? progressInPlace() : progressInLines();
  let status = await firstLook(client, app, timeout);
  try {
    for await ({ status } of follow(client, status, { signal, onOutage: progress.onOutage })) {
      if (GOALS[goal](status) || isFinal(status.state)) break;
      progress.show([renderCounts(status), ...renderReasons(status, Date.now())]);
    }
  } finally {
    progress.clear?.();
  }

  if (json) printJson(status);
  if (GOALS[goal](status)) return json ? undefined : print([renderCounts(status)]);
  const problems = renderProblems(status, lookOf(process.stderr));
  const fail = (headline: string, code: number): CliError =>
    new CliError([headline, ...problems].join('\n'), code);
  if (!isFinal(status.state)) throw fail(`Timed out. ${renderCounts(status)}`, EXIT.timedOut);
  const ending = status.state === 'failed' ? 'failed' : `was ${status.state}, so it is not ready`;
  throw fail(`${app} ${ending}.`, EXIT.failed);
}

function deadline(ms: number | undefined): AbortSignal | undefined {
  return ms === undefined ? undefined : AbortSignal.timeout(Math.min(ms, MAX_TIMER_MS));
}

async function firstLook(client: Client, app: string, timeout?: number): Promise<Status> {
  const signal = deadline(timeout === undefined ? undefined : Math.max(timeout, FIRST_LOOK_MS));
  try {
    return await client.status(app, { signal });
  } catch (error) {
    if (!signal?.aborted) throw error;
    throw new CliError('Timed out before the server gave any status.', EXIT.timedOut);
  }
}

interface Progress {
  show(lines: string[]): void;
  onOutage(problem: Error): void;
  clear?(): void;
}

function progressInPlace(): Progress {
  const live = liveLines(process.stderr);
  const show = (lines: string[]): void => {
    const { width, height } = lookOf(process.stderr);
    const fitted = lines.slice(0, height - 1).map((line) => clip(line, width));
    live(fitted.join('\n'));
  };
  return {
    show,
    onOutage: ({ message }) => show(linesOf(`${message} Trying again.`)),
    clear: live.clear,
  };
}

function progressInLines(): Progress {
  const { onOutage, recovered } = outageTeller();
  let shown: string[] = [];
  const show = (lines: string[]): void => {
    recovered();
    lines.filter((line) => !shown.includes(line)).forEach(tell);
    shown = lines;
  };
  return { show, onOutage };
}
