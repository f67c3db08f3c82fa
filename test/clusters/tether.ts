// Programs that cannot outlive this process, even if it is killed.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { liveProcesses, signalGroup } from '../../lib/drivers/local/processes.ts';
import { waitFor } from './wait.ts';

/** However this process ends, the pipe closes, and that ends the group. */
const TETHER = '(read _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-';

export interface Command {
  argv: string[];
  cwd: string;
  env?: NodeJS.ProcessEnv;
}

/** The child is the program itself, and leads a group of its own. End it with `endGroup`. */
export function spawnTethered({ argv, cwd, env }: Command, output: number | 'pipe'): ChildProcess {
  return spawn('/bin/sh', ['-c', TETHER, 'sh', ...argv], {
    cwd,
    env,
    stdio: ['ignore', output, output, 'pipe'],
    detached: true,
  });
}

/** Call it once. Until then the tether is a member, so no stranger can get the group's number. */
export async function endGroup({ pid }: ChildProcess): Promise<void> {
  if (pid === undefined) return;
  signalGroup(pid, 'SIGKILL');
  await waitFor(`process group ${pid} to end`, () =>
    liveProcesses().every(({ group }) => group !== pid),
  );
}

/** Runs a program to its end, and gives all that it printed. */
export async function run(
  command: Command,
  signal?: AbortSignal,
): Promise<{ ok: boolean; output: string }> {
  const child = spawnTethered(command, 'pipe');
  const printed = Promise.all([text(child.stdout!), text(child.stderr!)]);
  const [code] = await once(child, 'exit', { signal }).finally(() => endGroup(child));
  return { ok: code === 0, output: (await printed).join('').trim() };
}
