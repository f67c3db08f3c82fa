// A tier that needs a program which the machine lacks says so and skips, but never in CI.
import { spawnSync } from 'node:child_process';
import { beforeEach, describe, test } from 'vitest';

export interface Prerequisite {
  /** Completes "It needs …". */
  name: string;
  /** A command that succeeds only if it is there. */
  probe: [string, ...string[]];
}

/** What a tier should do on this machine. */
export function verdictOn(prerequisites: Prerequisite[], env = process.env) {
  const missing = prerequisites.filter(
    ({ probe: [program, ...args] }) => spawnSync(program, args, { stdio: 'ignore' }).status !== 0,
  );
  if (missing.length === 0) return { action: 'run' } as const;
  const reason = `needs ${missing.map(({ name }) => name).join(' and ')}`;
  return { action: env.CI === 'true' ? 'fail' : 'skip', reason } as const;
}

/** Like `describe`, for tests that cannot run without the prerequisites. */
export function describeWith(prerequisites: Prerequisite[], title: string, body: () => void) {
  const { action, reason } = verdictOn(prerequisites);
  if (action === 'run') return describe(title, body);
  test(`${title}: ${reason}`, ({ skip }) => {
    if (action === 'fail') throw new Error(`${title} ${reason}, and CI may not skip it.`);
    // The default reporter only counts skipped tests, and shows none of their console output.
    process.stderr.write(`Skipped: ${title} ${reason}.\n`);
    skip(reason);
  });
}

/** Call this at the top of a file whose tests cannot run without these programs on the PATH. */
export function needPrograms(...names: string[]) {
  const { action, reason } = verdictOn(
    names.map((name) => ({ name, probe: ['sh', '-c', `command -v ${name}`] })),
  );
  if (action === 'run') return;
  let told = false;
  beforeEach(({ skip, task }) => {
    if (action === 'fail') throw new Error(`${task.file.name} ${reason}, and CI may not skip it.`);
    if (!told) process.stderr.write(`Skipped: ${task.file.name} ${reason}.\n`);
    told = true;
    skip(reason);
  });
}
