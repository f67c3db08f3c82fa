// Workers, hosts and faults. Every draw follows from the seed, so all modes meet the same job.
import fc from 'fast-check';

export const TICK_S = 10;
export const WORK = 7200;
export const CUT_OFF_S = 28_800;
export const CHECKPOINT_S = 300;
export const RESTART_S = 60;

/** `hosts` and `shards` are the speeds of the faulty ones. */
export const SCENARIOS = {
  healthy: {},
  everyone: { everyone: 0.3 },
  pauses: { pauses: 0.1 },
  skew: { shards: 0.4 },
  'hosts at 0.6': { hosts: 0.6 },
  'hosts at 0.33': { hosts: 0.33 },
  hang: { hang: 'with heartbeats' },
  'silent hang': { hang: 'silent' },
};

function uniforms(seed: number, count: number): number[] {
  const draws = fc.sample(fc.noBias(fc.integer({ min: 1, max: 2 ** 30 - 1 })), {
    seed,
    numRuns: count,
  });
  return draws.map((draw) => draw / 2 ** 30);
}

const TICKS = CUT_OFF_S / TICK_S;
const SPARE_HOSTS = 200;

export function workload(seed: number, size: number) {
  const draws = uniforms(seed, 2 * (TICKS + size + SPARE_HOSTS) + size * 200).values();
  const uniform = (from = 0, to = 1) => from + (to - from) * draws.next().value!;
  const lognormal = (sigma: number) =>
    Math.exp(sigma * Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform()));
  const times = <T>(count: number, draw: () => T) => Array.from({ length: count }, draw);

  const hostSpeeds = times(size + SPARE_HOSTS, () => lognormal(0.05));
  // Each worker reads this one series from a place of its own.
  const noise = times(TICKS, () => lognormal(0.1));
  const workers = times(size, () => {
    let at = 0;
    const pauses = times(50, () => {
      at -= 1800 * Math.log(uniform());
      return [at, at + uniform(30, 90)];
    });
    const paused = new Set(
      pauses.flatMap(([from, to]) =>
        times(Math.round((to - from) / TICK_S), () => 0).map(
          (_, n) => Math.ceil(from / TICK_S) + n,
        ),
      ),
    );
    return { paused, faultAt: uniform(600, 3600), offset: Math.floor(uniform(0, TICKS)) };
  });

  return (scenario: keyof typeof SCENARIOS) => {
    const { everyone, pauses, shards, hosts, hang } = SCENARIOS[scenario];
    const faulty = hang ? 1 : hosts ? (size > 4 ? 2 : 1) : 0;
    const isHit = (index: number, now: number) => index < faulty && now >= workers[index].faultAt;
    return {
      faults: workers.slice(0, faulty).map(({ faultAt }) => faultAt),
      /** Hosts are numbered, and worker n begins on host n. */
      speed(index: number, host: number, attempt: number, ageS: number, now: number) {
        const { paused, offset } = workers[index];
        const tick = now / TICK_S;
        const since = now - workers[0].faultAt;
        if (hang && attempt === 1 && isHit(index, now)) return 0;
        return (
          hostSpeeds[host] *
          noise[(tick + offset) % TICKS] *
          (ageS < 60 ? 0.5 : 1) *
          (everyone && since >= 0 && since < 600 ? everyone : 1) *
          (pauses && paused.has(tick) ? pauses : 1) *
          (shards && index < (size > 4 ? 2 : 1) ? shards : 1) *
          (hosts && isHit(host, now) ? hosts : 1)
        );
      },
      isSilent: (index: number, attempt: number, now: number) =>
        hang === 'silent' && attempt === 1 && isHit(index, now),
    };
  };
}

export type Job = ReturnType<ReturnType<typeof workload>>;
