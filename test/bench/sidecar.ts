// The sidecar's memory with many containers, beside real functions and a real ZooKeeper.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { build } from 'esbuild';
import { Herdwick } from '../../lib/client/index.ts';
import { ZooKeeperAccess } from '../../lib/sidecar/failover/zookeeper-access.ts';
import { inBatches } from '../../lib/zookeeper/batches.ts';
import { runPaths } from '../../lib/zookeeper/layout.ts';
import { Session } from '../../lib/zookeeper/session.ts';
import { ROOT, Sandbox, SECRET, TOKEN, until } from '../support/bin.ts';
import { startZooKeeper } from '../support/zookeeper.ts';

const CONTAINERS = 5000;
const TARGET_MIB = 150;

const memoryMib = (pid, field) =>
  new RegExp(`^${field}:\\s+(\\d+) kB`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] /
  1024;

export async function sidecar() {
  // Bundled as the bin is, as a loader of TypeScript would count too.
  const outfile = join(ROOT, '.cache/fake-sidecar.js');
  const entryPoints = [join(import.meta.dirname, 'fake-sidecar.js')];
  await build({
    entryPoints,
    outfile,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
  });

  const [box, zookeeper] = [new Sandbox(), await startZooKeeper()];
  // With the sidecar's credential, it may write for every worker.
  const options = { connect: zookeeper.connect, timeoutMs: 30_000 };
  const session = new Session(new ZooKeeperAccess(options, SECRET, console.error).session);
  let child;
  try {
    const { url } = await box.serve(['--driver', 'none']);
    const env = { ...box.env, ...zookeeper.env };
    child = spawn(process.execPath, [outfile], {
      cwd: box.dir,
      env,
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    const peakMib = await load(new Herdwick({ url, token: TOKEN }), session, box.dir, () =>
      memoryMib(child.pid, 'VmHWM'),
    );
    return {
      details: { containers: CONTAINERS, peakMib },
      figures: [
        [`The sidecar's peak MiB with ${CONTAINERS} containers`, peakMib.running, TARGET_MIB],
        ['The same, once each has a rank and a group', peakMib.registered, TARGET_MIB],
      ],
    };
  } finally {
    if (child?.kill('SIGKILL')) await once(child, 'close');
    await session.close();
    await Promise.all([box.close(), zookeeper.close()]);
  }
}

/** Each step keeps what the last has added. */
async function load(herdwick, session, dir, peak) {
  const spec = { name: 'app', roles: { web: { command: 'true', instances: 1, ports: ['http'] } } };
  const app = await herdwick.start(spec, { wait: 'ready' });
  const paths = runPaths({ cluster: 'default', app: 'app', run: app.run });
  const published = (count) =>
    until(
      'the endpoints',
      async () => (await session.children(paths.endpoints))?.length === count,
      250,
    );
  await published(1);
  const one = peak();

  await app.flex({ web: CONTAINERS });
  await published(CONTAINERS);
  const running = peak();

  // One session stands for them all, which makes no difference to the sidecar.
  await inBatches([...Array(CONTAINERS).keys()], (rank) => {
    const owner = { process: `web-${rank}`, attempt: 1 };
    const create = (path, mode, value) => ({
      op: 'create',
      path,
      mode,
      data: JSON.stringify(value) ?? '',
    });
    return session.multi([
      create(`${paths.owners}/${rank}`, 'persistent', owner),
      create(`${paths.held}/${rank}`, 'ephemeral', {
        ...owner,
        address: `node.example.com:${rank}`,
        pid: rank,
      }),
      create(`${paths.groups}/all@web-${rank}@1@live`, 'ephemeral'),
      create(`${paths.groups}/all@web-${rank}@1@joined`, 'persistent'),
    ]);
  });
  const isRegistered = ({ ranks, groups }) =>
    ranks.live === CONTAINERS && groups.all?.live === CONTAINERS;
  await until('the registry', async () => isRegistered(await app.status()), 250);
  const registered = peak();

  const agent = new Agent({ keepAlive: true });
  const launches = readFileSync(join(dir, 'launches'), 'utf8').trim().split('\n');
  const workers = [];
  for (const launch of launches) {
    const call = caller(agent, ...launch.split(' '));
    // One by one, as workers start, and each then holds its connection.
    await call('messages');
    workers.push(answerOne(call));
  }
  const waiting = peak();
  const { succeeded } = await app.send('ping');
  await Promise.all(workers);
  agent.destroy();
  if (succeeded !== CONTAINERS) throw new Error(`Only ${succeeded} workers' answers were stored.`);
  return { one, running, registered, waiting, answering: peak() };
}

const caller = (agent, url, token) => async (path, body) => {
  const options = {
    agent,
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${token}` },
  };
  const [response] = await once(request(`${url}/v1/${path}`, options).end(body), 'response');
  return response.statusCode === 204 ? void response.resume() : json(response);
};

async function answerOne(call) {
  let message;
  while (!message) [message] = (await call('messages?waitMs=25000')).messages;
  // A problem says to try again.
  while (await call(`messages/${message.id}`, '{"result": "pong"}'));
}
