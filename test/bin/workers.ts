// Workers that write down what happens to them, so that tests judge by the processes themselves
// and not by Herdwick's account of them.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach } from 'vitest';
import { Sandbox } from '../support/bin.ts';
import { isAlive } from '../support/processes.ts';

export let box;
beforeEach(() => void (box = new Sandbox()));
afterEach(() => box.close());

/** Shell that notes the container's launch. */
export const SIGN_IN = 'echo "$HERDWICK_INSTANCE $HERDWICK_ATTEMPT $HERDWICK_HOST $$" >> launches';

export const SLEEPER = `${SIGN_IN}; exec sleep 600`;

export function lines(name) {
  const path = join(box.dir, name);
  return existsSync(path) ? readFileSync(path, 'utf8').split('\n').filter(Boolean) : [];
}

/** Every launch so far, in order. */
export function launches() {
  return lines('launches').map((line) => {
    const [instance, attempt, host, pid] = line.split(' ');
    return { instance, attempt: Number(attempt), host, pid: Number(pid) };
  });
}

export const living = () => launches().filter(({ pid }) => isAlive(pid));

export const livingNames = () =>
  living()
    .map(({ instance }) => instance)
    .sort();

export const specFile = (spec) => box.file(`${spec.name}.json`, JSON.stringify(spec));

export async function json(...args) {
  const { code, stdout, stderr } = await box.herdwick(...args, '--json');
  if (code !== 0) throw new Error(`herdwick ${args.join(' ')} exited ${code}: ${stderr}`);
  return JSON.parse(stdout);
}
