// The real parts, each a process of its own on loopback. None can outlive this process.
import { execFileSync } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Closers } from '../../bin/closers.ts';
import { Daemon } from '../clusters/daemon.ts';
import { claimSubnet } from '../clusters/subnet.ts';
import { waitFor } from '../clusters/wait.ts';
import { ZooKeeperCluster } from '../clusters/zookeeper/cluster.ts';
import { ROOT, SECRET, TOKEN } from '../support/bin.ts';
import { awsEnv } from '../support/dynamo.ts';
import { startBalancer } from './balancer.ts';
import { Journal } from './journal.ts';

const STORE_PORT = 8000;
const SERVER_PORT = 7420;
/** Shorter than many of the pauses. */
const SESSION_TIMEOUT = '3s';

export interface Part {
  kind: 'store' | 'zookeeper' | 'server' | 'sidecar';
  name: string;
  /** Nothing while it is down. */
  pid(): number | undefined;
  kill(): Promise<void>;
  /** Resolves once it is up. */
  start(): Promise<void>;
}

export interface Site {
  dir: string;
  url: string;
  parts: Part[];
  journal: Journal;
  /** The sidecar of each term so far, oldest first. */
  terms(): Part[];
}

export async function openSite(closers: Closers, dir: string, signal: AbortSignal): Promise<Site> {
  const journal = new Journal(dir);
  tetherWorkers(closers, dir, journal);
  // With an address each, parts find their ports free when they come back.
  const subnet = await claimSubnet();
  closers.add(subnet.release);
  const [storeHost, ...serverHosts] = [1, 2, 3].map(subnet.address);
  const balancer = await startBalancer(serverHosts, SERVER_PORT);
  closers.add(balancer.close);
  mkdirSync(join(dir, 'zookeeper'));
  const zookeeper = await ZooKeeperCluster.start(join(dir, 'zookeeper'), {}, { signal });
  closers.add(() => zookeeper.close());

  const env = {
    PATH: process.env.PATH,
    HOME: dir,
    ...awsEnv(`http://${storeHost}:${STORE_PORT}`),
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    HERDWICK_TABLE: 'chaos',
    HERDWICK_URL: balancer.url,
    HERDWICK_TOKEN: TOKEN,
    HERDWICK_WEBHOOK_SECRET: SECRET,
  };
  const program = (kind, name, args): Part => {
    const daemon = new Daemon(name, join(dir, name));
    closers.add(() => daemon.end());
    const isUp = () => (daemon.assertRunning(), /is (listening|running)/.test(daemon.log()));
    return {
      kind,
      name,
      pid: () => pidIn(daemon.dir),
      kill: () => daemon.kill(),
      async start() {
        daemon.start({ argv: [process.execPath, ...args.map(String)], env });
        await waitFor(name, isUp, { signal });
      },
    };
  };
  const bin = join(ROOT, 'dist/herdwick.js');
  const serve = [bin, 'serve', '--driver', 'none', '--data', 'data', '--port', SERVER_PORT];
  const sidecar = [
    ...[bin, 'sidecar', '--driver', 'local', '--hosts', 3, '--host-memory', '64Gi'],
    ...['--data', join(dir, 'sidecars'), '--zookeeper', zookeeper.connect],
    ...['--session-timeout', SESSION_TIMEOUT],
  ];
  const store = [join(import.meta.dirname, 'store.js'), storeHost, STORE_PORT, 'data'];
  const programs = [
    program('store', 'store', store),
    ...serverHosts.map((host, at) =>
      program('server', `server-${at}`, [...serve, '--listen', host]),
    ),
    ...[0, 1].map((at) => program('sidecar', `sidecar-${at}`, sidecar)),
  ];
  for (const part of programs) await part.start();

  const keeper: Part = {
    kind: 'zookeeper',
    name: 'zookeeper',
    pid: () => pidIn(join(zookeeper.dir, 'zk0')),
    kill: () => zookeeper.kill(),
    start: () => zookeeper.start(),
  };
  const terms = () => termsOf(dir, programs);
  return { dir, url: balancer.url, parts: [...programs, keeper], journal, terms };
}

/** Workers end when this pipe closes. See worker.sh. */
function tetherWorkers(closers: Closers, dir: string, journal: Journal): void {
  execFileSync('mkfifo', [join(dir, 'tether')]);
  const tether = openSync(join(dir, 'tether'), 'r+');
  closers.add(async () => {
    closeSync(tether);
    await waitFor('the workers to end', () => journal.living().length === 0);
  });
}

function pidIn(dir: string): number | undefined {
  try {
    return Number(readFileSync(join(dir, 'pid'), 'utf8'));
  } catch (error) {
    if (error.code !== 'ENOENT') throw error;
  }
}

function termsOf(dir: string, parts: Part[]): Part[] {
  return parts
    .filter(({ kind }) => kind === 'sidecar')
    .flatMap((part) => {
      const log = readFileSync(join(dir, part.name, 'log'), 'utf8');
      return [...log.matchAll(/now active, with epoch (\d+)/g)].map(([, epoch]) => [epoch, part]);
    })
    .sort(([a], [b]) => a - b)
    .map(([, part]) => part);
}
