// The ways to hold a bound pod until its launch is known, and how long the real kubelet then takes
// to run the user's command. It needs a private network, so this file runs itself again in one.
import { EventEmitter, once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { loadavg } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createPod, createSecret, sh, stateOf } from '../../clusters/checks/pods.ts';
import { inPrivateNetwork } from '../../clusters/kubernetes/kubelet/private-network.ts';
import { installKubernetes } from '../../clusters/kubernetes/programs.ts';
import { run } from '../../clusters/tether.ts';
import { waitFor } from '../../clusters/wait.ts';
import { ROOT } from '../../support/bin.ts';
import { KUBELET_MACHINE, startKubernetes } from '../../support/kubernetes.ts';
import { verdictOn } from '../../support/prerequisite.ts';
import { median } from '../rig.ts';
import { say, Scope } from '../scope.ts';

/**
 * How long each pod stays held. A launch usually follows its grant at once. The others are uneven,
 * so as to fall at different points of the kubelet's cycles.
 */
const HOLDS_MS = [0, 1300, 0, 2700, 0, 4100, 0, 6500, 0, 11_900, 0, 19_300, 0, 33_700];
/** Pods wait side by side, but seldom start at the same moment. */
const STAGGER_MS = 2300;
const GIVE_UP_MS = 300_000;

const mounted = { volumeMounts: [{ name: 'launch', mountPath: '/launch' }] };
const volume = (secretName, optional) => [{ name: 'launch', secret: { secretName, optional } }];
const polling = (check, more) => [sh(`until ${check}; do sleep 0.1; done`, more)];
const initRuns = (pod) =>
  pod.history(({ status }) => status.initContainerStatuses?.[0].state.running);

// Each has what it adds to the container and to the pod, and a wait for the hold to take effect.
const SECRET_ENV = {
  container: (id) => ({ envFrom: [{ secretRef: { name: id } }] }),
  held: (pod) =>
    pod.history((now) => stateOf(now).waiting?.reason === 'CreateContainerConfigError'),
};
const SECRET_VOLUME = {
  container: () => mounted,
  spec: (id) => ({ volumes: volume(id, false) }),
  held(pod, cluster) {
    const selector = `involvedObject.name%3D${pod.name},reason%3DFailedMount`;
    const path = `/api/v1/namespaces/default/events?fieldSelector=${selector}`;
    return waitFor('a mount to fail', async () => (await cluster.api('GET', path)).items.length);
  },
};
const INIT_POLLS_VOLUME = {
  spec: (id) => ({
    volumes: volume(id, true),
    initContainers: polling('test -e /launch/GO', mounted),
  }),
  held: initRuns,
};
const INIT_POLLS_SERVER = {
  spec: (id, url) => ({ initContainers: polling(`wget -qO- ${url}/known/${id} 2>/dev/null`) }),
  held: initRuns,
  secretless: true,
};

const WAYS = {
  secretEnv: SECRET_ENV,
  secretEnvNudged: { ...SECRET_ENV, nudged: true },
  secretVolume: SECRET_VOLUME,
  secretVolumeNudged: { ...SECRET_VOLUME, nudged: true },
  initPollsVolume: INIT_POLLS_VOLUME,
  initPollsVolumeNudged: { ...INIT_POLLS_VOLUME, nudged: true },
  initPollsServer: INIT_POLLS_SERVER,
  /** For comparison: the pod is created only once the launch is known. */
  notHeld: {},
};

export async function holds() {
  const { reason } = verdictOn(KUBELET_MACHINE);
  if (reason) {
    say(`Skipped the holds: the real kubelet ${reason}.`);
    return { details: {}, figures: [] };
  }
  return Scope.around(async ({ dir, signal }) => {
    await installKubernetes({ signal, say });
    const file = join(dir, 'holds.json');
    const argv = inPrivateNetwork([process.execPath, '--import=tsx', import.meta.filename, file]);
    const env = { ...process.env, TMPDIR: dir };
    const { ok, output } = await run({ argv, cwd: ROOT, env }, signal);
    if (!ok) throw new Error(`The holds could not be measured: ${output}`);
    const details = JSON.parse(readFileSync(file, 'utf8'));
    const seconds = details.secretEnvNudged.atOnce.medianMs / 1000;
    return { details, figures: [['Seconds from a Secret and a nudge to the command', seconds, 2]] };
  });
}

async function measure() {
  const cluster = await startKubernetes({ kubelet: true });
  const server = await listen(cluster.nodeAddress);
  try {
    const turns = HOLDS_MS.flatMap((holdMs) => Object.keys(WAYS).map((way) => ({ way, holdMs })));
    const samples = await Promise.all(
      turns.map(async (turn, index) => {
        await sleep(index * STAGGER_MS);
        return { ...turn, ...(await time(cluster, server, `launch-${index}`, turn)) };
      }),
    );
    const of = (name) => [name, summary(samples.filter(({ way }) => way === name))];
    return { ...Object.fromEntries(Object.keys(WAYS).map(of)), loadAverage: loadavg()[1] };
  } finally {
    server.close();
    await cluster.close();
  }
}

/** Pods ask it whether their launch is known, and tell it when their command runs. */
async function listen(address) {
  const [known, runs] = [new Set(), new EventEmitter().setMaxListeners(0)];
  const server = createServer((request, response) => {
    const [, verb, id] = request.url.split('/');
    if (verb === 'runs') runs.emit(id, performance.now());
    response.writeHead(known.has(id) ? 200 : 404).end();
  });
  await once(server.listen(0, address), 'listening');
  const url = `http://${address}:${server.address().port}`;
  return { url, known, runs, close: () => server.close().closeAllConnections() };
}

async function time(cluster, { url, known, runs }, id, { way, holdMs }) {
  const { container, spec, held, nudged, secretless } = WAYS[way];
  const ran = once(runs, id, { signal: AbortSignal.timeout(GIVE_UP_MS) });
  let began = performance.now();
  const pod = await createPod(cluster, sh(`wget -qO- ${url}/runs/${id}`, container?.(id)), {
    nodeName: cluster.kubelet.name,
    ...spec?.(id, url),
  });
  const hold = {};
  if (held) {
    await held(pod, cluster);
    hold.untilHeldMs = performance.now() - began;
    await sleep(holdMs);
    hold.hasIP = Boolean((await pod.read()).status.podIP);
    began = performance.now();
    if (!secretless) await createSecret(cluster, id, { GO: '1' });
    if (nudged) await pod.nudge();
  }
  known.add(id);
  const [at] = await ran;
  if (at < began) throw new Error(`${way} did not hold its pod.`);
  await pod.remove();
  return { ...hold, ms: at - began };
}

function summary(samples) {
  const spread = (some) => {
    const times = some.map(({ ms }) => ms);
    return { medianMs: median(times), bestMs: Math.min(...times), worstMs: Math.max(...times) };
  };
  if (samples[0].hasIP === undefined) return spread(samples);
  return {
    heldWithIP: `${samples.filter(({ hasIP }) => hasIP).length} of ${samples.length}`,
    untilHeldMs: median(samples.map(({ untilHeldMs }) => untilHeldMs)),
    atOnce: spread(samples.filter(({ holdMs }) => holdMs === 0)),
    later: spread(samples.filter(({ holdMs }) => holdMs > 0)),
  };
}

if (process.argv[1] === import.meta.filename) {
  writeFileSync(process.argv[2], JSON.stringify(await measure()));
}
