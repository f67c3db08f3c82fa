// Ends a run, and waits until it has ended.
import { isProblem } from '../protocol/problem.ts';
import { withTimeout } from './deadline.ts';
import type { WaitOptions } from './options.ts';
import type { Ending, Run } from './run.ts';
import { WaitError } from './wait-error.ts';
import { untilEnded } from './wait.ts';

/** Ends the run's containers at once. */
export async function kill(run: Run, options: WaitOptions): Promise<Ending> {
  await run.client.kill(run.app, run.only(options)).catch(unlessOver);
  return untilEnded(run, options);
}

/** Stops the run, and kills it if it has not ended after `killAfterMs`. */
export async function stop(
  run: Run,
  killAfterMs: number | undefined,
  options: WaitOptions,
): Promise<Ending> {
  await run.client.stop(run.app, run.only(options)).catch(unlessOver);
  try {
    const graceful = { ...options, timeoutMs: killAfterMs };
    return await withTimeout('the run to stop', graceful, (limited) => untilEnded(run, limited));
  } catch (error) {
    if (!(error instanceof WaitError)) throw error;
    // If that was the caller's own timeout, it has aborted this signal, and no kill is sent.
    return kill(run, options);
  }
}

/** Ignores `wrong-run`. Another run can begin only after this one has ended, which was the aim. */
function unlessOver(error: unknown): void {
  if (!isProblem(error, 'wrong-run')) throw error;
}
