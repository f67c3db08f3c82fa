// What it takes to keep idle services: `serve` and the sidecar, or a master for each.
import { readFileSync } from 'node:fs';
import { countFrom, takeTurns } from './rounds.ts';
import { Service } from './service.ts';

/** Many more JVMs starting at once would risk their timeouts on a small machine. */
const STARTS_AT_ONCE = 4;

/** A master's slowest regular work, its readiness check, comes round once in this time. */
const WATCH_MS = 30_000;

/** The unit of a process's CPU time in /proc. */
const TICK_MS = 10;

export async function footprint(cluster, systems) {
  const count = countFrom('BENCH_SERVICES', 20);
  const details = await takeTurns(cluster.scope, 'Idle', systems, async (system, rest) => {
    const services = Array.from({ length: count }, () => new Service(cluster, system));
    for (let first = 0; first < count; first += STARTS_AT_ONCE) {
      const batch = services.slice(first, first + STARTS_AT_ONCE);
      await Promise.all(batch.map((service) => service.submit(1)));
    }
    await rest();

    const pids = system.managers();
    if (system.hasMasters && pids.length !== count) {
      throw new Error(`Found ${pids.length} masters for ${count} services.`);
    }
    const [began, cpuBefore] = [performance.now(), sum(pids, cpuMs)];
    await cluster.scope.sleep(WATCH_MS);
    const sample = {
      percentOfCore: (100 * (sum(pids, cpuMs) - cpuBefore)) / (performance.now() - began),
      residentMib: sum(pids, (pid) => memoryMib(pid, 'Rss')),
      // Resident memory counts a shared page, such as the JVM's own code, once for every process.
      proportionalMib: sum(pids, (pid) => memoryMib(pid, 'Pss')),
      ownContainers: (await cluster.containers()) - count,
    };
    if (services.some((service) => service.running().length !== 1)) {
      throw new Error('An idle service changed its size.');
    }
    await Service.stopAll(services);
    return sample;
  });

  const { herdwick, yarnServices } = details;
  return {
    details: { services: count, ...details },
    figures: [
      [
        `Resident memory for ${count} idle services, against their masters`,
        herdwick.residentMib.median / yarnServices.residentMib.median,
        1 / 10,
      ],
      ['Containers of our own, in the worst round', herdwick.ownContainers.max, 0],
    ],
  };
}

const sum = (pids, measure) => pids.reduce((total, pid) => total + measure(pid), 0);

function memoryMib(pid, field) {
  const rollup = readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8');
  return new RegExp(`^${field}: +(\\d+) kB`, 'm').exec(rollup)[1] / 1024;
}

function cpuMs(pid) {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  // User and system time are fields 14 and 15 of proc(5), and the one after the name is 3.
  const [user, system] = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(11);
  return (Number(user) + Number(system)) * TICK_MS;
}
