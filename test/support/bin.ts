// Runs the built `herdwick` as a user would, in a scratch folder of its own.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Client } from '../../lib/client/client.ts';
import { waitFor } from '../clusters/wait.ts';
import { killContainers } from './processes.ts';

export const ROOT = join(import.meta.dirname, '../..');
export const BIN = join(ROOT, 'dist/herdwick.js');

export const TOKEN = 'token-for-tests';
export const SECRET = `whsec_${btoa('a webhook secret that is for tests')}`;

/** For code that also runs outside vitest, where there is no `expect.poll`. */
export const until = (what, check, intervalMs = 20) =>
  waitFor(what, check, { timeoutMs: 60_000, intervalMs });

export class Sandbox {
  dir = mkdtempSync(join(tmpdir(), 'herdwick-'));
  /** Nothing of the user's own Herdwick or AWS settings gets in. */
  env = {
    PATH: process.env.PATH,
    HOME: this.dir,
    AWS_EC2_METADATA_DISABLED: 'true',
  };
  /** A test may put an installed one in its place. */
  bin = BIN;
  /** A program with its arguments, through which each command is run. */
  through = [];
  #started = [];

  file(name, text) {
    writeFileSync(join(this.dir, name), text);
    return join(this.dir, name);
  }

  /** Starts a command, and keeps its output as it comes. */
  start(args, env = {}) {
    const [program, ...rest] = [...this.through, process.execPath, this.bin, ...args];
    const child = spawn(program, rest, {
      cwd: this.dir,
      env: { ...this.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    const command = { child, stdout: '', stderr: '', code: undefined, ended: undefined };
    child.stdout.setEncoding('utf8').on('data', (text) => (command.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (command.stderr += text));
    command.ended = once(child, 'close').then(([code, signal]) => {
      command.code = code ?? signal;
      return command;
    });
    this.#started.push(command);
    return command;
  }

  /** Runs a command to its end: `{ code, stdout, stderr }`. */
  herdwick(...args) {
    return this.start(args).ended;
  }

  /** `serve` on a free port. Later commands in this sandbox reach it by the environment. */
  async serve(args = [], env = {}) {
    Object.assign(this.env, { HERDWICK_TOKEN: TOKEN, HERDWICK_WEBHOOK_SECRET: SECRET });
    const server = this.start(['serve', '--port', '0', '--json', ...args], env);
    await until('serve to listen', () => server.stdout.includes('\n') || server.code !== undefined);
    if (server.code !== undefined) throw new Error(`serve ended: ${server.stderr}`);
    const { url, data } = JSON.parse(server.stdout);
    this.env.HERDWICK_URL = url;
    return Object.assign(server, { url, data, client: new Client({ url, token: TOKEN }) });
  }

  /** Ends every command that it started, and every container that those left. */
  async close() {
    for (const { child } of this.#started) child.kill('SIGKILL');
    await Promise.all(this.#started.map(({ ended }) => ended));
    for (const path of readdirSync(this.dir, { recursive: true })) {
      if (path.endsWith('driver/containers')) killContainers(dirname(join(this.dir, path)));
    }
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }
}
