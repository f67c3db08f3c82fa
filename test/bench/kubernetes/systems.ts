// The two sides. Each keeps a number of like pods in a namespace of its own.
import { APPS_NAMESPACE } from '../../clusters/kubernetes/sidecar-account.ts';
import { pidIn, startServe } from '../programs.ts';
import { residentMib } from '../usage.ts';

const IMAGE = 'localhost/busybox:1';
const COMMAND = ['sleep', '86400'];
const MEMORY = '64Mi';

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
  const KUBECONFIG = cluster.sidecarKubeconfig;
  const { server, client, startSidecar } = await startServe(scope, { KUBECONFIG });
  const sidecar = startSidecar('kubernetes');
  await scope.logged(sidecar, /is running/);
  const pids = { sidecar: pidIn(sidecar.dir), serve: pidIn(server.dir) };

  return {
    namespace: APPS_NAMESPACE,
    pids,
    submit(name, instances) {
      const web = { image: IMAGE, command: COMMAND, instances, resources: { memory: MEMORY } };
      return client.apply({ name, roles: { web } });
    },
    abandon: (name) => client.kill(name),
    hasEnded: async (name) => (await client.status(name)).state === 'killed',
    memory: () => ({ sidecarRssMib: residentMib(pids.sidecar) }),
  };
}
