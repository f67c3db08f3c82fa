// Preloaded into the example's programs. It holds each trainer after HELD_AT steps until a file
// exists, as the job would otherwise end in 15 s, whether or not a busy test had had its turn.
import { existsSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';

const { GATE, HELD_AT, STEP_MS } = process.env;
const sleep = timers.setTimeout;
let steps = 0;

timers.setTimeout = async (ms, ...rest) => {
  // A step is known by the length of its sleep, and by its lack of a signal.
  if (ms === Number(STEP_MS) && rest.length === 0 && steps++ === Number(HELD_AT)) {
    console.log('The trainer is held.');
    while (!existsSync(GATE)) await sleep(ms);
  }
  return sleep(ms, ...rest);
};
syncBuiltinESMExports();
