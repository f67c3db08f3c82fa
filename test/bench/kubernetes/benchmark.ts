// Herdwick beside a Parallel StatefulSet, on nodes that run nothing. One watch of the API server
// times both. BENCH_ROUNDS and BENCH_PODS shorten a run.
import { loadavg } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { openAsAdmin } from '../../clusters/checks/pods.ts';
import { KubernetesCluster } from '../../clusters/kubernetes/cluster.ts';
import { KUBERNETES } from '../../support/kubernetes.ts';
import { verdictOn } from '../../support/prerequisite.ts';
import { pidIn } from '../programs.ts';
import { median } from '../rig.ts';
import { say, Scope } from '../scope.ts';
import { cpuMs, machineCpuMs, peakResidentMib } from '../usage.ts';
import { countFrom, roundCount, takeTurns } from '../yarn/rounds.ts';
import { startHerdwick, statefulSet } from './systems.ts';

/** Each node has 64 CPUs, and each pod asks for one. */
const PODS_PER_NODE = 50;
const DELETIONS = 11;
/** So that each deletion finds the work of the last one done. */
const DELETION_GAP_MS = 300;

/** Such as "needs micromamba". Nothing if the benchmark can run. */
export const kubernetesObstacle = () => verdictOn(KUBERNETES).reason;

export function kubernetes() {
  const obstacle = kubernetesObstacle();
  if (obstacle) throw new Error(`The Kubernetes benchmark ${obstacle}.`);
  const pods = countFrom('BENCH_PODS', 1000);
  const nodes = Math.ceil(pods / PODS_PER_NODE);

  return Scope.around(async (scope) => {
    const options = {
      nodes,
      inert: true,
      controllers: ['statefulset'],
      raisedLimits: true,
      // Only for clearing up between rounds.
      flags: { apiserver: ['--delete-collection-workers=16'] },
    };
    const { signal } = scope;
    const cluster = await KubernetesCluster.start(scope.folder('cluster'), options, {
      signal,
      say,
    });
    scope.defer(() => cluster.close());
    const systems = {
      herdwick: await startHerdwick(scope, cluster),
      statefulSet: statefulSet(cluster),
    };

    const pids = {
      ...systems.herdwick.pids,
      apiServer: pidIn(join(cluster.dir, 'kube-apiserver')),
      etcd: pidIn(join(cluster.dir, 'etcd')),
      scheduler: pidIn(join(cluster.dir, 'kube-scheduler')),
      controllers: pidIn(join(cluster.dir, 'kube-controller-manager')),
      benchmark: process.pid,
    };

    let atRest;
    const sides = await takeTurns(scope, 'kubernetes', systems, async (system, rest) => {
      await rest();
      atRest ??= systems.herdwick.memory().sidecarRssMib;
      return round({ scope, cluster, pids }, system, pods, rest);
    });

    const { sidecarRssMib: atSize } = sides.herdwick;
    const sidecarRssMib = { atRest, atSize, peak: peakResidentMib(pids.sidecar) };
    const ratio = (key) => sides.herdwick[key].median / sides.statefulSet[key].median;
    return {
      details: { rounds: roundCount(), pods, nodes, load: loadavg()[0], ...sides, sidecarRssMib },
      figures: [
        [`0 to ${pods} pods bound, against a StatefulSet`, ratio('boundMs'), 1.1],
        ['Pod deleted to replacement created, against a StatefulSet', ratio('replacedMs'), 2],
      ],
    };
  });
}

async function round({ scope, cluster, pids }, system, count, rest) {
  const path = `/api/v1/namespaces/${system.namespace}/pods`;
  const name = scope.uniqueName('app');
  const watch = await watchPods(cluster, path);
  const { created, bound } = watch;
  /** When the watch showed the nth. */
  const timeOf = async (what, seen, n) => {
    await scope.until(`${n} pods to be ${what}`, () => {
      if (watch.error) throw watch.error;
      return seen.size >= n;
    });
    return [...seen.values()][n - 1].at;
  };

  const before = Object.entries(pids).map(([program, pid]) => [program, cpuMs(pid)]);
  const machineBefore = machineCpuMs();
  const began = performance.now();
  await system.submit(name, count);
  const createdMs = (await timeOf('created', created, count)) - began;
  const boundMs = (await timeOf('bound', bound, count)) - began;
  const cpu = before.map(([program, ms]) => [`${program}CpuMs`, cpuMs(pids[program]) - ms]);
  // Shows whether other work on the machine has spoilt the round.
  const otherCpuMs = cpu.reduce((left, [, ms]) => left - ms, machineCpuMs() - machineBefore);
  await rest();
  const memory = system.memory();

  const victims = [...bound.values()].slice(0, DELETIONS);
  const replacements = [];
  for (const victim of victims) {
    const n = count + replacements.length + 1;
    const deletedAt = performance.now();
    await cluster.api('DELETE', `${path}/${victim.name}?gracePeriodSeconds=0`);
    replacements.push((await timeOf('created', created, n)) - deletedAt);
    await timeOf('bound', bound, n);
    await scope.sleep(DELETION_GAP_MS);
  }
  watch.close();
  if (created.size !== count + victims.length) {
    throw new Error(
      `${created.size} pods were made, for ${count} and ${victims.length} deletions.`,
    );
  }

  await system.abandon(name);
  await scope.until(`${name} to go`, async () => {
    // No kubelet is there to finish a deletion.
    const { items } = await cluster.api('DELETE', `${path}?gracePeriodSeconds=0`);
    return !items?.length && system.hasEnded(name);
  });
  return {
    createdMs,
    boundMs,
    replacedMs: median(replacements),
    ...Object.fromEntries(cpu),
    otherCpuMs,
    ...memory,
  };
}

/** By uid, as a StatefulSet uses a name again, and in the order in which they were seen. */
async function watchPods(cluster, path) {
  let [input, closed] = [undefined, false];
  const close = () => {
    closed = true;
    input.destroy();
  };
  const watch = { created: new Map(), bound: new Map(), close };
  let version = (await cluster.api('GET', path)).metadata.resourceVersion;
  const follow = async () => {
    input = await openAsAdmin(cluster, `${path}?watch=true&resourceVersion=${version}`);
    for await (const line of createInterface({ input })) {
      const at = performance.now();
      const { metadata, spec } = JSON.parse(line).object;
      if (!spec) throw new Error(`The watch failed: ${line}`);
      const { uid, name } = metadata;
      version = metadata.resourceVersion;
      if (!watch.created.has(uid)) watch.created.set(uid, { name, at });
      if (spec.nodeName && !watch.bound.has(uid)) watch.bound.set(uid, { name, at });
    }
    // The server hangs up on a watcher that falls behind in a burst.
    if (!closed) await follow();
  };
  follow().catch((error) => (watch.error = error));
  return watch;
}
