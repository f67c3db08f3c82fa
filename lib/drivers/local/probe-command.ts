// Runs a probe's command once, and leaves nothing of it behind.
import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import type { Clock } from '../../base/clock.ts';
import { REASON_LINE_CHARS, secretPieces, TIMED_OUT } from '../kit/probe-rules.ts';
import { probeMarkOf } from '../supervisor/mark.ts';
import { attendedProbeScript } from '../supervisor/script.ts';
import type { ProcessWatch } from './process-watch.ts';
import { identify, signalGroup } from './processes.ts';
import { Stop } from './stop.ts';
import { Tree } from './tree.ts';

/** How long after its exit a command's processes have to let go of its output. */
const HANG_UP_MS = 100;

/** How much of the end of the output is kept. */
const KEPT_CHARS = 8192;

/** Where and with what a probe's command runs. */
export interface CommandSetting {
  env: Record<string, string>;
  /** Returns the secrets, by variable. A probe for which it throws has failed. */
  secretEnv(): Record<string, string>;
  cwd: string;
  /** The container's mark. */
  mark: string;
  processes: ProcessWatch;
  clock: Clock;
  /** Scan for what this and earlier runs have left, even if nothing holds the output. */
  sweep?: boolean;
}

/** Gives why the command failed, or nothing if it passed. */
export function runProbeCommand(
  command: string | string[],
  { env, secretEnv, cwd, mark, processes, clock, sweep }: CommandSetting,
  signal: AbortSignal,
): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    const secrets = secretEnv();
    const script = attendedProbeScript({ command, env: { ...env, ...secrets }, mark });
    // Unlike sh, bash can close all the descriptors that the server's libraries leave open.
    const child = spawn('bash', ['--norc', '-s'], {
      cwd,
      env: { PATH: `/bin:/usr/bin:${process.env.PATH}` },
      detached: true,
      stdio: ['pipe', 'pipe', 'ignore'],
    }).on('error', reject);
    const { pid } = child;
    if (pid === undefined) return;
    const root = identify(pid) ?? { pid, start: '0' };
    child.stdin.on('error', () => {}).end(script);

    let [output, isCut] = ['', false];
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      isCut ||= output.length + text.length > KEPT_CHARS;
      output = (output + text).slice(-KEPT_CHARS);
    });

    // A scan is only worth its cost if something outside the group still holds the output. The
    // verdict waits for it, or it could kill the next probe, which has the same mark.
    let cancelSweep: (() => void) | undefined;
    const killAll = (): void => {
      if (cancelSweep) return;
      signalGroup(pid, 'SIGKILL');
      cancelSweep = clock.after(HANG_UP_MS, () => {
        child.stdout.destroy();
        const tree = new Tree(root, probeMarkOf(mark), sweep ? '0' : root.start);
        const stop = new Stop(tree, { signal: () => undefined, done: () => ended() });
        stop.limit(0, 0);
        processes.follow(stop);
      });
    };
    const ended = (): void => {
      const { exitCode, signalCode } = child;
      const code = exitCode ?? 128 + constants.signals[signalCode ?? 'SIGKILL'];
      if (signal.aborted) return resolve(TIMED_OUT);
      if (code === 0) return resolve(undefined);
      // The first line of a cut output could begin with the end of a secret.
      const whole = isCut ? output.replace(/^[^\n]*/, '') : output;
      const line = lastLine(whole, [...Object.values(secrets), env.HERDWICK_WORKER_TOKEN ?? '']);
      resolve(`The probe's command exited with code ${code}${line ? `: ${line}` : '.'}`);
    };
    signal.addEventListener('abort', killAll);
    child.on('exit', killAll).on('close', () => {
      if (!child.stdout.readableEnded || sweep) return;
      cancelSweep?.();
      ended();
    });
  });
}

function lastLine(output: string, secrets: string[]): string {
  let line = output.trimEnd().split('\n').at(-1) ?? '';
  for (const piece of secretPieces(secrets)) line = line.replaceAll(piece, '***');
  return line
    .replace(/\p{Cc}/gu, ' ')
    .trim()
    .slice(0, REASON_LINE_CHARS);
}
