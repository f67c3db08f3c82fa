// Kubeconfigs and plugins in a scratch folder, which is also the home folder.
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';

export const EXEC_VERSION = 'client.authentication.k8s.io/v1';

export const base64 = (text: string | Buffer) => Buffer.from(text).toString('base64');

export function kubeconfig(user: object, cluster: object = {}, context: object = {}) {
  return {
    'current-context': 'main',
    clusters: [{ name: 'main', cluster: { server: 'https://cluster.invalid', ...cluster } }],
    users: [{ name: 'me', user }],
    contexts: [{ name: 'main', context: { cluster: 'main', user: 'me', ...context } }],
  };
}

export class Home {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), 'herdwick-access-')));

  constructor() {
    onTestFinished(() => rmSync(this.dir, { recursive: true, force: true }));
  }

  write(name: string, content: string | Buffer | object, mode = 0o600): string {
    const path = join(this.dir, name);
    const plain = typeof content === 'string' || Buffer.isBuffer(content);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, plain ? content : stringify(content), { mode });
    return path;
  }

  read(name: string): string {
    return readFileSync(join(this.dir, name), 'utf8');
  }

  /** Writes the kubeconfig, and gives the variables that lead to it. */
  env(config: string | Buffer | object) {
    return { HOME: this.dir, PATH: process.env.PATH, KUBECONFIG: this.write('config', config) };
  }

  /** A user whose plugin notes each run and its variables, and prints what `answer` last gave. */
  plugin(script = 'cat answer', fields: object = {}) {
    this.write('runs', '');
    const lines = ['#!/bin/sh', 'cd "$(dirname "$0")"', 'echo >>runs', 'env >variables', script];
    this.write('plugin', lines.join('\n'), 0o700);
    return { exec: { apiVersion: EXEC_VERSION, command: './plugin', ...fields } };
  }

  answer(status: object): void {
    const credential = { apiVersion: EXEC_VERSION, kind: 'ExecCredential', status };
    this.write('answer', JSON.stringify(credential));
  }

  get runs(): number {
    return this.read('runs').length;
  }
}
