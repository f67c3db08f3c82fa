// The benchmark's jobs, on a few seeds. Its bars on time need its hundred.
import { expect, test } from 'vitest';
import { play } from '../bench/slow/play.ts';
import { workload } from '../bench/slow/workload.ts';

const CASES = [1, 2].flatMap((seed) => [
  { seed, gang: false },
  { seed, gang: true },
]);

test.each(CASES)('each fault is caught, and nobody healthy is killed: %j', ({ seed, gang }) => {
  const job = workload(seed, 8);
  for (const scenario of ['healthy', 'everyone', 'hosts at 0.33', 'hang', 'silent hang'] as const) {
    const { seconds, wrongKills, faults, actedAfter } = play(job(scenario), 8, gang, 'default');
    expect([scenario, wrongKills, actedAfter.length]).toEqual([scenario, 0, faults]);
    if (faults) expect(seconds).toBeLessThan(play(job(scenario), 8, gang, 'off').seconds);
  }
});
