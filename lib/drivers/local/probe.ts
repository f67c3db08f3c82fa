import { spawn } from 'node:child_process';
import { get } from 'node:http';
import { connect } from 'node:net';
import type { CommandOf } from '../../protocol/rm.ts';
import { LOOPBACK } from './ports.ts';
import { signalGroup } from './processes.ts';
import { toArgv } from './wrapper.ts';

/** Before it is ready a container is probed at a tenth of its age, within these bounds. */
const QUICKEST_MS = 25;
const SLOWEST_UNREADY_MS = 2000;
const WHILE_READY_MS = 5000;
const AFTER_FAILURE_MS = 1000;
const TIMEOUT_MS = 5000;

/** One dropped connection should not take an instance out of its peers' endpoints. */
const FAILURES_TO_UNREADY = 3;

export interface ProbeTarget {
  ready: NonNullable<CommandOf<'launch'>['ready']>;
  ports: Record<string, number>;
  env: Record<string, string> | undefined;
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
    return Math.min(Math.max((performance.now() - began) / 10, QUICKEST_MS), SLOWEST_UNREADY_MS);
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
      const child = spawn(program, args, { cwd, env, detached: true, stdio: 'ignore' });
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
    const path = ready.http.replace(/[^!-~]+/g, encodeURI);
    get({ host: LOOPBACK, port, path, signal, agent: false }, (response) => {
      const { statusCode = 0 } = response;
      // Hanging up on a short body would put a broken pipe in many servers' logs.
      const cutOff = setTimeout(() => response.destroy(), QUICKEST_MS * 10);
      response.on('error', () => {}).resume();
      response.on('close', () => {
        clearTimeout(cutOff);
        resolve(statusCode >= 200 && statusCode < 400);
      });
    }).on('error', reject);
  });
}
