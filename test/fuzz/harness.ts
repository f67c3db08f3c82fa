// Runs parsers in a child process under caps, and starts another after each input that fails.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';

/** For one input. Time is the CPU's, so that a busy machine fails nothing. */
const CAPS = {
  cpuMs: 5000,
  /** Only catches a parser that waits for ever. */
  waitMs: 120_000,
  heapMb: 256,
  residentMb: 768,
};

/** Later ones are mostly the first ones again. */
const MAX_FAILURES_PER_TARGET = 8;

export interface Options {
  seed: number;
  rounds: number;
  /** One target, and perhaps one input of it. */
  only?: string;
  input?: number;
  corpus?: string;
  caps?: Partial<typeof CAPS>;
  /** The URL of what exports `TARGETS`. */
  module?: string;
  signal?: AbortSignal;
  onFailure?: (failure: Failure) => void;
}

export interface Job extends Options {
  caps: typeof CAPS;
  from?: { target: string; index: number };
}

export interface Failure {
  target: string;
  index: number;
  kind: string;
  fault: string;
  replay: string;
}

type Tally = Record<'results' | 'refusals' | 'failures' | 'slowestMs' | 'slowestInput', number>;

export async function fuzz({ signal, onFailure, ...options }: Options) {
  const module = new URL('targets/all.ts', import.meta.url).href;
  const job: Job = { module, ...options, caps: { ...CAPS, ...options.caps } };
  const tallies: Record<string, Tally> = {};
  const failures: Failure[] = [];
  const scratch = mkdtempSync(join(tmpdir(), 'herdwick-fuzz-'));
  try {
    for (;;) {
      const failed = await runChild(job, scratch, tallies, signal);
      if (!failed) break;
      const { target, index } = failed;
      failures.push({ ...failed, replay: replayCommand(job, target, index) });
      onFailure?.(failures.at(-1));
      const enough = ++tallies[target].failures >= MAX_FAILURES_PER_TARGET;
      if (job.input !== undefined) break;
      job.from = { target, index: enough ? Number.MAX_SAFE_INTEGER : index + 1 };
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  return { tallies, failures, caps: job.caps };
}

/** Resolves with the input that failed, or with nothing once all are done. */
async function runChild(job: Job, scratch: string, tallies, signal?: AbortSignal) {
  const flags = [`--max-old-space-size=${job.caps.heapMb}`, '--import', import.meta.resolve('tsx')];
  const program = join(import.meta.dirname, 'child.ts');
  const child = spawn(process.execPath, [...flags, program, JSON.stringify(job)], {
    cwd: scratch,
    stdio: ['ignore', 'inherit', 'pipe', 'pipe'],
  });
  const stop = () => child.kill('SIGKILL');
  signal?.addEventListener('abort', stop);
  const ended = Promise.all([text(child.stderr), once(child, 'close')]);

  let [begun, fault] = [undefined, undefined];
  for await (const line of createInterface({ input: child.stdio[3] })) {
    const message = JSON.parse(line);
    if (message.begun && !fault) {
      ({ begun } = message);
      tallies[begun.target] ??= {
        results: 0,
        refusals: 0,
        failures: 0,
        slowestMs: 0,
        slowestInput: 0,
      };
    } else if (message.fault) fault ??= message.fault;
    else if (!fault) {
      const tally = tallies[begun.target];
      tally[message.refused ? 'refusals' : 'results']++;
      if (message.cpuMs > tally.slowestMs) {
        Object.assign(tally, { slowestMs: message.cpuMs, slowestInput: begun.index });
      }
      begun = { ...begun, done: true };
    }
  }
  const [stderr, [code]] = await ended;
  signal?.removeEventListener('abort', stop);
  signal?.throwIfAborted();
  if (code === 0) return undefined;
  if (!fault && (!begun || begun.done)) throw new Error(`The fuzzer itself failed:\n${stderr}`);
  fault ??= /out of memory|invalid (size|array length)/i.test(stderr)
    ? `a memory blow-up: over ${job.caps.heapMb} MiB of heap`
    : `a crash: ${stderr}`;
  return { target: begun.target, index: begun.index, kind: begun.kind, fault };
}

function replayCommand({ seed, corpus }: Job, target: string, index: number): string {
  const folder = corpus ? ` --corpus '${corpus.replaceAll("'", "'\\''")}'` : '';
  return `npm run fuzz -- --seed ${seed} --target ${target} --input ${index}${folder}`;
}
