// The two sides. Each keeps a number of like pods in a namespace of its own.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { APPS_NAMESPACE } from '../../../infra/cluster/kubernetes/sidecar-account.ts';
import { Client } from '../../../lib/client/client.ts';
import { ROOT, SECRET, TOKEN } from '../../support/bin.ts';

const IMAGE = 'localhost/busybox:1';
const COMMAND = ['sleep', '86400'];
const MEMORY = '64Mi';

/** Of the daemon that has this folder. */
export const pidIn = (dir) => Number(readFileSync(join(dir, 'pid'), 'utf8'));

export function statefulSet(cluster) {
  const sets = '/apis/apps/v1/namespaces/default/statefulsets';
  const resources = { requests: { cpu: '1', memory: MEMORY }, limits: { memory: MEMORY } };
  const containers = [{ name: 'main', image: IMAGE, command: COMMAND, resources }];
  return {
    namespace: 'default',
    submit: (name, replicas) =>
      cluster.api('POST', sets, {
        metadata: { name },
        spec: {
          replicas,
          podManagementPolicy: 'Parallel',
          selector: { matchLabels: { app: name } },
          template: { metadata: { labels: { app: name } }, spec: { containers } },
        },
      }),
    abandon: (name) => cluster.api('DELETE', `${sets}/${name}`),
    hasEnded: () => true,
    memory: () => ({}),
  };
}

/** The built `serve` and a sidecar, as separate programs. The sidecar has only its own rights. */
export async function startHerdwick(scope, cluster) {
  const env = {
    PATH: process.env.PATH,
    HOME: scope.folder('home'),
    AWS_EC2_METADATA_DISABLED: 'true',
    KUBECONFIG: cluster.sidecarKubeconfig,
    HERDWICK_TOKEN: TOKEN,
    HERDWICK_WEBHOOK_SECRET: SECRET,
  };
  const start = (...args) =>
    scope.daemon(args[0], {
      argv: [process.execPath, join(ROOT, 'dist/herdwick.js'), ...args, '--data', 'data'],
      env,
    });
  const server = start('serve', '--driver', 'none', '--port', '0', '--json');
  const { url } = JSON.parse((await scope.logged(server, /^(\{.*\})\n/m))[1]);
  env.HERDWICK_URL = url;
  const sidecar = start('sidecar', '--driver', 'kubernetes');
  await scope.logged(sidecar, /is running/);
  const pids = { sidecar: pidIn(sidecar.dir), serve: pidIn(server.dir) };
  const client = new Client({ url, token: TOKEN });

  return {
    namespace: APPS_NAMESPACE,
    pids,
    submit(name, instances) {
      const web = { image: IMAGE, command: COMMAND, instances, resources: { memory: MEMORY } };
      return client.apply({ name, roles: { web } });
    },
    abandon: (name) => client.kill(name),
    hasEnded: async (name) => (await client.status(name)).state === 'killed',
    memory() {
      const [, kib] = /^VmRSS:\s+(\d+)/m.exec(readFileSync(`/proc/${pids.sidecar}/status`, 'utf8'));
      return { sidecarRssMib: kib / 1024 };
    },
  };
}
