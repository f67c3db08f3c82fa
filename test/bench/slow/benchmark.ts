// Slow checks against no detection and Angel's formula. docs/internals/performance.md gives the method.
import { median } from '../../../lib/state/model/slow/policies.ts';
import { MODES, play } from './play.ts';
import { SCENARIOS, workload } from './workload.ts';

/** The rails were tuned on seeds below 1,000, so the figures are taken on others. */
const FIRST_SEED = Number(process.env.HERDWICK_SEED ?? 10_000);
const SEEDS = Number(process.env.HERDWICK_RUNS ?? 100);

const SHAPES = [
  { size: 32, gang: false },
  { size: 8, gang: true },
  ...[4, 3, 2].map((size) => ({ size, gang: false })),
];

export function measure(seeds: number[], { size, gang }, modes = Object.keys(MODES)) {
  const jobs = seeds.map((seed) => workload(seed, size));
  const cell = (scenario, mode) => {
    const runs = jobs.map((job) => play(job(scenario), size, gang, mode));
    const actedAfter = runs.flatMap((run) => run.actedAfter);
    const sum = (key) => runs.reduce((all, run) => all + run[key], 0);
    return {
      seconds: median(runs.map((run) => run.seconds)),
      wrongKills: sum('wrongKills') / runs.length,
      ...(sum('faults') > 0 && { caught: actedAfter.length / sum('faults') }),
      ...(actedAfter.length > 0 && { actedAfter: Math.round(median(actedAfter)) }),
    };
  };
  const row = (scenario) => Object.fromEntries(modes.map((mode) => [mode, cell(scenario, mode)]));
  return Object.fromEntries(Object.keys(SCENARIOS).map((scenario) => [scenario, row(scenario)]));
}

export function figuresOf(rows): [what: string, measured: number, atMost: number][] {
  return Object.entries(rows).flatMap(([name, { off, default: ours }]) => {
    if (ours.caught !== undefined) {
      return [
        [`${name}: share of faults missed`, 1 - ours.caught, 0],
        [`${name}: job time against healthy`, ours.seconds / rows.healthy.off.seconds, 1.03],
      ];
    }
    const kills = { healthy: 0, pauses: 1 }[name];
    return [
      [`${name}: job time against no detection`, ours.seconds / off.seconds, 1.02],
      ...(kills === undefined ? [] : [[`${name}: kills a job`, ours.wrongKills, kills]]),
    ];
  });
}

export function slow() {
  const seeds = Array.from({ length: SEEDS }, (_, n) => FIRST_SEED + n);
  const tables = SHAPES.map((shape) => [
    `${shape.gang ? 'gang' : 'role'} of ${shape.size}`,
    measure(seeds, shape),
  ]);
  return { details: Object.fromEntries(tables), figures: figuresOf(tables[0][1]) };
}
