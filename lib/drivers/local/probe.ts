import { spawn } from 'node:child_process';
import { get } from 'node:http';
import { connect } from 'node:net';
import type { CommandOf } from '../../protocol/rm.ts';
import {
  AFTER_FAILURE_MS,
  BODY_MS,
  FAILURES_TO_UNREADY,
  QUICKEST_MS,
  requestPath,
  TIMEOUT_MS,
  unreadyPauseMs,
  WHILE_READY_MS,
} from '../probe-rules.ts';
import { toArgv } from '../shell.ts';
import { LOOPBACK } from './ports.ts';
import { signalGroup } from './processes.ts';

export interface ProbeTarget {
  ready: NonNullable<CommandOf<'launch'>['ready']>;
  ports: Record<string, number>;
  /** A probe for which it throws has failed. */
  env(): Record<string, string>;
  cwd: string;
}

/**
 * Calls `changed` with each change until the returned function is called. For an adopted container
 * nobody knows what was last reported, so its first verdict counts as a change either way.
 */
export function startProbing(
  target: ProbeTarget,
  adopted: boolean,
  changed: (ready: boolean) => void,
): () => void {
  const began = performance.now();
  let ready = adopted ? undefined : false;
  let failures = 0;
  let stopped = false;
  let attempt: AbortController | undefined;
  let timer = setTimeout(() => void probe(), QUICKEST_MS);

  const nextDelayMs = (): number => {
    if (ready !== false) return failures > 0 ? AFTER_FAILURE_MS : WHILE_READY_MS;
    return unreadyPauseMs(performance.now() - began);
  };
  const probe = async (): Promise<void> => {
    attempt = new AbortController();
    timer = setTimeout(() => attempt?.abort(), TIMEOUT_MS);
    const passed = await check(target, attempt.signal).catch(() => false);
    clearTimeout(timer);
    if (stopped) return;
    failures = passed ? 0 : failures + 1;
    const flips = passed !== ready && (passed || failures >= FAILURES_TO_UNREADY);
    if (flips) ready = passed;
    timer = setTimeout(() => void probe(), nextDelayMs());
    if (flips) changed(passed);
  };

  return () => {
    stopped = true;
    clearTimeout(timer);
    attempt?.abort();
  };
}

function check({ ready, ports, env, cwd }: ProbeTarget, signal: AbortSignal): Promise<boolean> {
  return new Promise((resolve, reject) => {
    signal.onabort = () => resolve(false);
    if (ready.command !== undefined) {
      const [program = '', ...args] = toArgv(ready.command);
      const child = spawn(program, args, { cwd, env: env(), detached: true, stdio: 'ignore' });
      const sweep = (): void => void (child.pid && signalGroup(child.pid, 'SIGKILL'));
      signal.addEventListener('abort', sweep);
      child.on('error', reject).on('exit', (code) => {
        signal.removeEventListener('abort', sweep);
        sweep();
        resolve(code === 0);
      });
      return;
    }
    const port = ready.port === undefined ? Object.values(ports)[0] : ports[ready.port];
    if (port === undefined) return resolve(false);
    if (ready.http === undefined) {
      const socket = connect({ host: LOOPBACK, port, signal }, () => {
        socket.destroy();
        resolve(true);
      }).on('error', reject);
      return;
    }
    const path = requestPath(ready.http);
    get({ host: LOOPBACK, port, path, signal, agent: false }, (response) => {
      const { statusCode = 0 } = response;
      const cutOff = setTimeout(() => response.destroy(), BODY_MS);
      response.on('error', () => {}).resume();
      response.on('close', () => {
        clearTimeout(cutOff);
        resolve(statusCode >= 200 && statusCode < 400);
      });
    }).on('error', reject);
  });
}
