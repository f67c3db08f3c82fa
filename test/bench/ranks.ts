// What it costs ZooKeeper when many processes register and join at once, beside SINGA's recipe.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { until } from '../support/bin.ts';
import { startZooKeeper } from '../support/zookeeper.ts';
import { register, Stage } from '../worker/stage.ts';
import { watchChildren } from '../zookeeper/session/children.ts';

const COUNTS = [50, 125, 250, 500];

/** The most that the test server grants, so that few heartbeats are counted. */
const SESSION_MS = 60_000;

/** Passes bytes both ways and counts them, as the server does not. */
async function startMeter(target) {
  const [host, port] = target.split(':');
  const meter = { bytes: 0 };
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host, port, noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.on('data', ({ length }) => (meter.bytes += length)).on('error', () => to.destroy());
      from.pipe(to);
    }
  });
  await once(
    server.listen({ port: 0, host: '127.0.0.1', backlog: 2 * COUNTS.at(-1) }),
    'listening',
  );
  const close = () => once(server.close(), 'close');
  return Object.assign(meter, { connect: `127.0.0.1:${server.address().port}`, close });
}

/** Each recipe readies a run and its sessions, and gives the work to measure. */
async function herdwick(stage, count) {
  const registry = stage.registry({ session: stage.session({ timeoutMs: SESSION_MS }) });
  await until('the registry', () => registry.news.length > 0);
  const workers = [];
  for (let index = 0; index < count; index++) {
    workers.push(stage.worker(`worker-${index}`, { sessionTimeoutMs: SESSION_MS }));
    // Twice, as its watch on the active sidecar takes two requests.
    await workers[index].lookup(0);
    await workers[index].lookup(0);
  }
  return async () => {
    const ranks = await Promise.all(
      workers.map(async (worker) => {
        const { rank } = await register(worker);
        await worker.join('trainers');
        return rank;
      }),
    );
    const seen = () => [...registry.ranks.values()].filter(({ live }) => live).length;
    const joined = () => registry.groups.get('trainers')?.live;
    await until('the registry to see all', () => seen() === count && joined() === count);
    return ranks;
  };
}

/** A rank is the place of one's lock among all, and a server lists its group after each change. */
async function singa(stage, count) {
  const [locks, procs, group] = ['lock', 'proc', 'group'].map(
    (name) => `${stage.paths.run}/${name}`,
  );
  const server = await stage.client({ timeoutMs: SESSION_MS });
  for (const path of [locks, procs, group]) await server.ensurePath(path);
  let joined;
  watchChildren(server, group, (names) => (joined = names.length));
  const sessions = [];
  while (sessions.length < count) sessions.push(await stage.client({ timeoutMs: SESSION_MS }));
  return async () => {
    const ranks = await Promise.all(
      sessions.map(async (session, index) => {
        const lock = await session.create(`${locks}/lock-`, '', { mode: 'ephemeral-sequential' });
        const rank = (await session.children(locks)).indexOf(lock.slice(locks.length + 1));
        await session.create(`${procs}/proc-${rank}`, '127.0.0.1:9000|1', { mode: 'ephemeral' });
        await session.create(`${group}/g0_w${index}`, '', { mode: 'ephemeral' });
        return rank;
      }),
    );
    await until('the server to see all', () => joined === count);
    return ranks;
  };
}

async function measure(zookeeper, recipe, count) {
  const meter = await startMeter(zookeeper.connect);
  const stage = new Stage(meter.connect);
  try {
    const work = await recipe(stage, count);
    const [received, bytes, began] = [await zookeeper.received(), meter.bytes, performance.now()];
    const ranks = await work();
    const ms = performance.now() - began;
    if (new Set(ranks).size !== count || Math.max(...ranks) !== count - 1) {
      throw new Error(`The ranks of ${count} processes are not 0 to ${count - 1}.`);
    }
    // The query that reads the count is in it.
    const requests = (await zookeeper.received()) - received - 1;
    return { requestsEach: requests / count, bytesEach: (meter.bytes - bytes) / count, ms };
  } finally {
    await stage.close();
    await meter.close();
  }
}

export async function ranks() {
  const zookeeper = await startZooKeeper();
  const details = { herdwick: {}, singa: {} };
  try {
    for (const count of COUNTS) {
      for (const [name, recipe] of Object.entries({ herdwick, singa })) {
        details[name][count] = await measure(zookeeper, recipe, count);
      }
    }
  } finally {
    await zookeeper.close();
  }
  const [few, many] = [COUNTS[0], COUNTS.at(-1)].map((count) => details.herdwick[count]);
  return {
    details,
    figures: [
      [
        'ZooKeeper requests a process, 500 at once against 50',
        many.requestsEach / few.requestsEach,
        1.2,
      ],
      ['The same, bytes', many.bytesEach / few.bytesEach, 1.5],
    ],
  };
}
