// ZooKeeper's own CLI, kept open so that its ephemerals last. It ends when its input does.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { waitFor } from '../clusters/wait.ts';
import { installZooKeeper } from '../clusters/zookeeper/programs.ts';

export async function openShell({ dir, connect }) {
  const { argv, cwd, env } = (await installZooKeeper(dir, {})).cli(['-server', connect]);
  const child = spawn(argv[0], argv.slice(1), { cwd, env });
  const closed = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  return {
    /** With `answer`, waits for output that matches it. */
    async type(line, answer = undefined) {
      const from = output.length;
      child.stdin.write(`${line}\n`);
      return answer && waitFor(`the answer to ${line}`, () => answer.exec(output.slice(from))?.[0]);
    },
    async close() {
      child.kill('SIGKILL');
      await closed;
    },
  };
}
