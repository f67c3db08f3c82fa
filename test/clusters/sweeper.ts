import { spawn } from 'node:child_process';

/**
 * Runs a script that kills some nodes' containers if this process dies, as no tether reaches
 * them. Until then it is only a shell that waits on a pipe. Gives a function that calls it off.
 */
export function postSweeper(script: string, nodeDirs: string[]): () => Promise<void> {
  const sweep = [process.execPath, '--import', 'tsx', script, ...nodeDirs];
  const child = spawn('/bin/sh', ['-c', 'read _; exec "$@"', 'sh', ...sweep], {
    cwd: import.meta.dirname,
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  const ended = new Promise((resolve) => child.once('exit', resolve));
  return async () => {
    child.kill('SIGKILL');
    await ended;
  };
}
