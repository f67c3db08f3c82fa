import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ROOT } from '../../support/bin.ts';

/** What `npm run cluster` comes down to, for tests that need no npm in between. */
export const STARTER = [process.execPath, '--import', 'tsx', 'test/clusters/main.ts'];

export function scratch() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'herdwick-cluster-')));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true, maxRetries: 5 }));
  return dir;
}

export function start([program, ...args], env = {}) {
  const child = spawn(program, args, {
    cwd: ROOT,
    env: { ...process.env, ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const command = { child, stderr: '', code: undefined, ended: undefined };
  child.stderr.setEncoding('utf8').on('data', (text) => (command.stderr += text));
  command.ended = once(child, 'close').then(([code, signal]) =>
    Object.assign(command, { code: code ?? signal }),
  );
  onTestFinished(async () => {
    child.kill('SIGTERM');
    await command.ended;
  });
  return command;
}
