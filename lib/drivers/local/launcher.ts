// Starts wrappers in batches, through a short-lived bash. A wrapper is the `sh` that runs a container's
// supervisor. It reads its script from stdin, and the driver sends that only after recording its pid.
// So a driver killed at any instant leaves either a recorded process or one that does nothing. This
// also keeps the command and its environment out of the wrapper's line in `ps`.
//
// A fork costs in proportion to the memory of the process that makes it, and blocks it meanwhile, so
// the server forks once a batch. bash, unlike sh, gives each job a process group with no terminal,
// and passes on any descriptor.
import { spawn } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import type { Duplex } from 'node:stream';
import { createInterface } from 'node:readline';
import { join } from 'node:path';
import type { Clock } from '../../base/clock.ts';
import { Stream } from '../../protocol/logs.ts';
import { PRIVATE_FILE, recordPath } from './record.ts';

/** The most wrappers in a batch. It is small, as each has to close the sockets of all the others. */
const BATCH = 25;

/**
 * The descriptor of a batch's first socket. Below it, 3 is the container's stderr, and 4 its
 * record.
 */
const FIRST_SOCKET = 5;

/** A wrapper that waits for its script. */
export interface Wrapper {
  pid: number;
  /** Its stdin. No other process holds it, so it closes the moment that the wrapper dies. */
  socket: Duplex;
}

interface Start {
  folder: string;
  resolve(wrapper: Wrapper): void;
  reject(error: Error): void;
}

/** Gathers the starts of one turn of the event loop into batches. */
export class Launcher {
  readonly #starts: Start[] = [];

  constructor(
    private readonly cwd: string,
    private readonly clock: Clock,
  ) {}

  /** A wrapper for the container in `folder`. It does nothing until it is sent its script. */
  start(folder: string): Promise<Wrapper> {
    return new Promise((resolve, reject) => {
      // Made here, since a umask in the shell would reach the container too.
      for (const stream of Stream.options)
        closeSync(openSync(join(folder, stream), 'a', PRIVATE_FILE));
      const waiting = this.#starts.push({ folder, resolve, reject });
      if (waiting === BATCH) this.#flush();
      else if (waiting === 1) this.clock.after(0, () => this.#flush());
    });
  }

  #flush(): void {
    const starts = this.#starts.splice(0);
    if (starts.length === 0) return;
    const fail = (error: Error): void => starts.splice(0).forEach(({ reject }) => reject(error));
    try {
      const script = scriptFor(starts.length);
      const bash = spawn(
        'bash',
        ['--norc', '-c', script, 'launcher', ...starts.map(({ folder }) => folder)],
        {
          cwd: this.cwd,
          env: { PATH: `/bin:/usr/bin:${process.env.PATH}` },
          detached: true,
          stdio: [
            'ignore',
            'pipe',
            'ignore',
            'ignore',
            'ignore',
            ...starts.map(() => 'pipe' as const),
          ],
        },
      ).on('error', fail);
      if (bash.pid === undefined || !bash.stdout) return;

      const sockets = (bash.stdio as unknown as Duplex[]).slice(FIRST_SOCKET);
      // A wrapper that died early shows as its socket closing.
      for (const socket of sockets) socket.on('error', () => {});
      createInterface(bash.stdout)
        .on('line', (pid) => {
          const socket = sockets.shift();
          if (socket) starts.shift()?.resolve({ pid: Number(pid), socket });
        })
        .on('close', () => {
          for (const socket of sockets) socket.destroy();
          fail(new Error('bash could not start another process'));
        });
    } catch (error) {
      fail(error as Error);
    }
  }
}

/**
 * Returns the script that starts a batch and prints each pid. The folders are its arguments, so no
 * path is read as code.
 */
function scriptFor(count: number): string {
  const sockets = Array.from({ length: count }, (_, index) => FIRST_SOCKET + index);
  const closeAll = sockets.map((socket) => `${socket}<&-`).join(' ');
  const files = `>>"$1/stdout" 3>>"$1/stderr" 4>>"${recordPath('$1')}"`;
  const jobs = sockets.map(
    (socket) => `exec -c /bin/sh -s "\${1##*/}" <&${socket} ${closeAll} ${files} & echo $!; shift`,
  );
  // The server's libraries, such as LevelDB, leave their files open across an exec.
  const closeOthers = `for fd in /proc/self/fd/*; do ((\${fd##*/} < ${FIRST_SOCKET + count})) || eval "exec \${fd##*/}>&-"; done`;
  return [closeOthers, 'set -m', ...jobs].join('\n');
}
