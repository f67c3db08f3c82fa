// Feeds inputs to parsers, and says before each which it is, as it may not live to say so after.
import { once } from 'node:events';
import { writeSync } from 'node:fs';
import { inspect } from 'node:util';
import { Worker } from 'node:worker_threads';
import { faultIn, isPolluted } from './clarity.ts';
import type { Job } from './harness.ts';
import { inputsOf } from './target.ts';

const CHANNEL = 3;

const {
  module,
  seed,
  corpus,
  caps,
  rounds,
  only,
  input: replayed,
  from,
}: Job = JSON.parse(process.argv[2]);
const { TARGETS } = await import(module);
/** It throws once the parent is gone, which ends this process too. */
const tell = (message: object) => writeSync(CHANNEL, `${JSON.stringify(message)}\n`);

const turn = new Int32Array(new SharedArrayBuffer(4));
const workerData = { turn, caps, channel: CHANNEL };
await once(
  new Worker(new URL('watchdog.js', import.meta.url), { workerData, execArgv: [] }),
  'online',
);

async function attempt(target, { kind, input }) {
  const before = process.cpuUsage();
  let [refused, fault] = [false, undefined];
  Atomics.add(turn, 0, 1);
  try {
    await target.read(input);
  } catch (error) {
    refused = true;
    fault = kind === 'seed' ? `a seed was refused: ${error.stack}` : faultIn(error, target);
    if (replayed !== undefined) console.log(`It threw: ${error?.message?.slice(0, 2000)}`);
  }
  Atomics.add(turn, 0, 1);
  if (isPolluted()) fault = 'a polluted prototype';
  const { user, system } = process.cpuUsage(before);
  return { refused, fault, cpuMs: Math.round((user + system) / 1000) };
}

if (only && !Object.hasOwn(TARGETS, only)) {
  throw new Error(`There is no target ${only}. Choose from ${Object.keys(TARGETS).join(', ')}.`);
}
const names = only ? [only] : Object.keys(TARGETS);
for (const name of names.slice(from ? names.indexOf(from.target) : 0)) {
  const target = TARGETS[name];
  const { fixed, at } = inputsOf(name, target, seed, corpus);
  const first = name === from?.target ? from.index : (replayed ?? 0);
  const end = replayed === undefined ? fixed + rounds * target.inputsPerRound : replayed + 1;
  for (let index = first; index < end; index++) {
    const made = at(index);
    if (replayed !== undefined) console.log(inspect(made.input, { maxStringLength: 4000 }));
    tell({ begun: { target: name, index, kind: made.kind } });
    const outcome = await attempt(target, made);
    tell(outcome);
    // What the failure left behind must not be blamed on the next input.
    if (outcome.fault) process.exit(1);
  }
}
process.exit(0);
