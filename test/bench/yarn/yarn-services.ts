// The peer, at its best: nothing to localize, a client that stays warm, and masters whose JVMs are
// tuned to start fast and stay small.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { gzipSync } from 'node:zlib';
import { liveProcesses } from '../../../lib/drivers/local/processes.ts';
import { findJava, prepareJvm } from '../../clusters/java.ts';
import { run } from '../../clusters/tether.ts';
import { ZooKeeperCluster } from '../../clusters/zookeeper/cluster.ts';
import { resolveClasspath } from '../../support/yarn.ts';
import { say } from '../scope.ts';
import { MEMORY_MB, ROLE } from './service.ts';

export const SERVICES_VERSION = '3.4.2';

/** What it needs of the RM. */
export const SERVICES_SETTINGS = {
  'yarn.resourcemanager.placement-constraints.handler': 'scheduler',
  'yarn.resourcemanager.am.max-attempts': '20',
};

const ARTIFACTS = ['hadoop-yarn-services-core', 'hadoop-common', 'hadoop-yarn-client'];
const SOURCES = ['ServicesClient.java', 'LoopbackRpc.java'];
const MASTER = 'org.apache.hadoop.yarn.service.ServiceMaster';

/** Two blocks of zeros. */
const EMPTY_TAR = Buffer.alloc(1024);

export async function startYarnServices(cluster) {
  const { scope } = cluster;
  const dir = scope.folder('services');
  const jvm = await prepareJava(scope, dir);
  const progress = { signal: scope.signal, say };
  const zookeeper = await ZooKeeperCluster.start(scope.folder('zookeeper'), {}, progress);
  scope.defer(() => zookeeper.close());

  const framework = join(dir, 'framework.tar.gz');
  writeFileSync(framework, gzipSync(EMPTY_TAR));
  // Masters read the first yarn-site.xml on their classpath, and this one names their RPC class.
  const masterConf = cluster.confDirWith({ 'yarn.ipc.rpc.class': 'LoopbackRpc' });
  const clientConf = cluster.confDirWith({
    'hadoop.registry.zk.quorum': zookeeper.connect,
    'yarn.service.base.path': `file://${join(dir, 'base')}`,
    'yarn.service.framework.path': `file://${framework}`,
    'yarn.service.classpath': [masterConf, ...jvm.classpath].join(','),
    'yarn.service.am.java.opts': jvm.flags.join(' '),
  });
  const call = startClient(scope, jvm.command(clientConf, 'ServicesClient'), dir);
  await call('ping');

  return {
    submit(name, command, instances) {
      const component = {
        name: ROLE,
        number_of_containers: instances,
        launch_command: [...command, '${COMPONENT_INSTANCE_NAME}'].join(' '),
        resource: { cpus: 1, memory: String(MEMORY_MB) },
      };
      return call('create', JSON.stringify({ name, version: '1', components: [component] }));
    },
    flex: (name, instances) => call('flex', name, ROLE, instances),
    stop: (name) => call('stop', name),
    managers: () => liveProcesses().flatMap(({ pid }) => (isMaster(pid, dir) ? pid : [])),
    /** They come and go with the services, unlike ours. */
    hasMasters: true,
  };
}

async function prepareJava(scope, dir) {
  const { signal } = scope;
  const bin = join(await findJava(), 'bin');
  const artifacts = ARTIFACTS.map((name) => `org.apache.hadoop:${name}:${SERVICES_VERSION}`);
  const jars = await resolveClasspath(artifacts, { signal, say });
  const classes = scope.folder('classes');
  const argv = [join(bin, 'javac'), '-proc:none', '-cp', jars, '-d', classes, ...SOURCES];
  const { ok, output } = await run({ argv, cwd: import.meta.dirname }, signal);
  if (!ok) throw new Error(`javac failed: ${output}`);

  const flags = prepareJvm(dir);
  const classpath = [classes, ...jars.split(delimiter)];
  const command = (confDir, ...args) => ({
    argv: [join(bin, 'java'), ...flags, ...args],
    env: { PATH: process.env.PATH, CLASSPATH: [confDir, ...classpath].join(delimiter) },
  });
  return { flags, classpath, command };
}

/** Gives a function that makes one call. The client ends when its input does, so it needs no tether. */
function startClient(scope, { argv: [java, ...args], env }, dir) {
  const logFile = join(dir, 'client.log');
  const log = openSync(logFile, 'a');
  const child = spawn(java, args, { cwd: dir, env, stdio: ['pipe', 'pipe', log], detached: true });
  closeSync(log);
  const ended = once(child, 'close');
  scope.defer(async () => {
    child.kill('SIGKILL');
    await ended;
  });
  // A client that has died shows as a missing answer.
  child.stdin.on('error', () => {});
  const answers = createInterface(child.stdout)[Symbol.asyncIterator]();

  return async (...words) => {
    child.stdin.write(`${words.join('\t')}\n`);
    const { value = 'its client ended' } = await scope.within(words[0], answers.next());
    if (value !== 'ok') throw new Error(`YARN Services, ${words[0]}: ${value}. See ${logFile}.`);
  };
}

/** The shell around a master has the same words, but all in one argument. */
function isMaster(pid, dir) {
  try {
    const argv = readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0');
    return argv.includes(MASTER) && argv.some((word) => word.includes(`${dir}/`));
  } catch (error) {
    if (['ENOENT', 'ESRCH'].includes(error.code)) return false;
    throw error;
  }
}
