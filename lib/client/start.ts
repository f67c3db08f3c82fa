// Begins a run and waits for it, and deals with one that does not start in time.
import type { Receipt } from '../protocol/api.ts';
import { Problem } from '../protocol/problem.ts';
import type { SpecDocument } from '../spec/schema/document.ts';
import type { Client } from './client.ts';
import { withTimeout } from './deadline.ts';
import type { WaitOptions } from './options.ts';
import { Run } from './run.ts';
import { kill } from './stop.ts';
import { reach, READY, RUNNING } from './wait.ts';
import { WaitError } from './wait-error.ts';

/** The default is the same as Apache Twill's. */
const START_TIMEOUT_MS = 60_000;

/** Bounds the kill after a timeout. The server may be away, and the start must still return. */
const KILL_TIMEOUT_MS = 10_000;

export interface StartOptions extends WaitOptions {
  /** `running`, the default: a container has started. `ready`: every instance is ready. */
  wait?: 'running' | 'ready' | false;
  /** One minute by default. `Infinity` is no limit. */
  timeoutMs?: number;
  /** What becomes of the run if the time runs out. It is killed by default. */
  onTimeout?: 'kill' | 'leave';
  /** Called once the run has begun, before the wait. */
  onBegun?: (receipt: Receipt) => void;
}

/** Begins a run. If the wait times out, the error also says what became of the run. */
export async function start(
  client: Client,
  what: SpecDocument | string,
  { wait = 'running', timeoutMs = START_TIMEOUT_MS, ...options }: StartOptions,
): Promise<Run> {
  if (![false, 'running', 'ready'].includes(wait)) {
    throw new Problem('bad-request', 'wait must be "running", "ready" or false.');
  }
  // A misspelt `leave` must not get a run killed.
  if (![undefined, 'kill', 'leave'].includes(options.onTimeout)) {
    throw new Problem('bad-request', 'onTimeout must be "kill" or "leave".');
  }
  const [app, spec] = typeof what === 'string' ? [what] : [what?.name, what];
  let run: Run | undefined;
  try {
    return await withTimeout(`${app} to be ${wait || 'started'}`, { ...options, timeoutMs }, begin);
  } catch (error) {
    const timedOut = error instanceof WaitError && error.kind === 'timed-out';
    if (!timedOut || options.signal?.aborted) throw error;
    error.message += `\n${await abandon(run, options)}`;
    throw error;
  }

  async function begin(limited: WaitOptions): Promise<Run> {
    const receipt = await client.start(app, spec, limited);
    run = new Run(client, app, receipt.run);
    options.onBegun?.(receipt);
    if (wait) await reach(run, wait === 'ready' ? READY : RUNNING, limited);
    return run;
  }
}

/** Kills a run that did not start in time, unless told to leave it. Returns a sentence on that. */
async function abandon(run: Run | undefined, options: StartOptions): Promise<string> {
  if (!run) return 'A run may or may not have begun.';
  if (options.onTimeout === 'leave') return `Run ${run.id} was left as it is.`;
  const { signal, onOutage } = options;
  try {
    const limit = { signal, onOutage, timeoutMs: KILL_TIMEOUT_MS };
    const { state } = await withTimeout('the kill', limit, (limited) => kill(run, limited));
    return `Run ${run.id} has ended (${state}).`;
  } catch (error) {
    signal?.throwIfAborted();
    return `Run ${run.id} was not seen to end, and may still be live. ${(error as Error).message}`;
  }
}
