// Probes a container from the driver's process. The supervisor's probe.sh does the same on a node.
import { get } from 'node:http';
import { connect } from 'node:net';
import { getSystemErrorMap } from 'node:util';
import { type Clock, within } from '../../base/clock.ts';
import type { CommandOf } from '../../protocol/rm.ts';
import {
  AFTER_FAILURE_MS,
  BODY_MS,
  FAILURES_TO_UNREADY,
  FIRST_REASON_GAP_MS,
  LONGEST_REASON_GAP_MS,
  probedPort,
  QUICKEST_MS,
  requestPath,
  TIMED_OUT,
  TIMEOUT_MS,
  unreadyPauseMs,
  WHILE_READY_MS,
} from '../kit/probe-rules.ts';
import { LOOPBACK } from './ports.ts';
import { type CommandSetting, runProbeCommand } from './probe-command.ts';

/** What a command leaves with its output closed takes a scan to find, so only one run in this many looks. */
const RUNS_PER_SWEEP = 32;

/** A probe, and the container that it is for. */
export interface ProbeTarget extends CommandSetting {
  ready: NonNullable<CommandOf<'launch'>['ready']>;
  ports: Record<string, number>;
}

/** Whether a container is ready, and if not, why. */
export interface Verdict {
  ready: boolean;
  reason?: string;
}

/**
 * Calls `changed` with each change of verdict or reason, until the returned function is called. For
 * an adopted container nobody knows what was last reported, so its first verdict counts as a change.
 */
export function startProbing(
  target: ProbeTarget,
  adopted: boolean,
  changed: (verdict: Verdict) => void,
): () => void {
  const { clock } = target;
  const began = clock.elapsed();
  let told: Verdict | undefined = adopted ? undefined : { ready: false };
  let [failures, gapMs, nextReasonAt] = [0, FIRST_REASON_GAP_MS, 0];
  // An earlier driver may have died with a probe under way.
  let runs = adopted ? 0 : 1;
  let stopped = false;
  let attempt: AbortController | undefined;
  let cancelTimer = clock.after(QUICKEST_MS, () => void probe());

  const nextDelayMs = (): number => {
    if (told?.ready !== false) return failures > 0 ? AFTER_FAILURE_MS : WHILE_READY_MS;
    return unreadyPauseMs(clock.elapsed() - began);
  };
  const isNews = (reason?: string): boolean => {
    if (reason === undefined) return told?.ready !== true;
    if (told?.ready !== false) return failures >= FAILURES_TO_UNREADY;
    return reason !== told.reason && clock.elapsed() >= nextReasonAt;
  };
  const probe = async (): Promise<void> => {
    attempt = new AbortController();
    cancelTimer = clock.after(TIMEOUT_MS, () => attempt?.abort());
    const sweep = runs++ % RUNS_PER_SWEEP === 0;
    const reason = await check({ ...target, sweep }, attempt.signal).catch(
      (error: Error) => `The probe could not run: ${error.message}`,
    );
    cancelTimer();
    if (stopped) return;
    failures = reason === undefined ? 0 : failures + 1;
    const news = isNews(reason) ? { ready: reason === undefined, reason } : undefined;
    if (news) {
      told = news;
      nextReasonAt = clock.elapsed() + gapMs;
      gapMs = news.ready ? FIRST_REASON_GAP_MS : Math.min(gapMs * 2, LONGEST_REASON_GAP_MS);
    }
    cancelTimer = clock.after(nextDelayMs(), () => void probe());
    if (news) changed(news);
  };

  return () => {
    stopped = true;
    cancelTimer();
    attempt?.abort();
  };
}

/** Names the first port that something listens on, which would pass a probe in the program's place. */
export async function takenPort(
  clock: Clock,
  ports: Record<string, number>,
): Promise<string | undefined> {
  for (const [name, port] of Object.entries(ports)) {
    const failure = await within(clock, TIMEOUT_MS, (signal) =>
      call(clock, port, undefined, signal),
    );
    if (failure === undefined) return `Port ${port} (${name}) is taken on its host.`;
  }
  return undefined;
}

/** Gives why the probe failed, or nothing if it passed. */
async function check(target: ProbeTarget, signal: AbortSignal): Promise<string | undefined> {
  const { ready, ports, clock } = target;
  if (ready.command !== undefined) return runProbeCommand(ready.command, target, signal);
  const port = probedPort(ready, ports);
  return port === undefined ? 'The probe has no port.' : call(clock, port, ready.http, signal);
}

function call(
  clock: Clock,
  port: number,
  http: string | undefined,
  signal: AbortSignal,
): Promise<string | undefined> {
  return new Promise((resolve) => {
    signal.onabort = () => resolve(TIMED_OUT);
    const address = `${LOOPBACK}:${port}`;
    const failed = ({ syscall, errno = 0, message }: NodeJS.ErrnoException): void => {
      if (syscall !== 'connect') return resolve(`The probe got no HTTP answer from ${address}.`);
      const words = getSystemErrorMap().get(errno)?.[1] ?? message;
      resolve(`The probe could not connect to ${address}: ${words}.`);
    };
    if (http === undefined) {
      const socket = connect({ host: LOOPBACK, port, signal }, () => {
        socket.destroy();
        resolve(undefined);
      }).on('error', failed);
      return;
    }
    const path = requestPath(http);
    get({ host: LOOPBACK, port, path, signal, agent: false }, (response) => {
      const { statusCode: code = 0 } = response;
      const cancelCutOff = clock.after(BODY_MS, () => response.destroy());
      response.on('error', () => {}).resume();
      response.on('close', () => {
        cancelCutOff();
        resolve(
          code >= 200 && code < 400 ? undefined : `The probe got HTTP ${code} from ${address}.`,
        );
      });
    }).on('error', failed);
  });
}
