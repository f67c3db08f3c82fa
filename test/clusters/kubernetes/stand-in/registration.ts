// A stand-in's Node object and its Lease.
import { type Api, hasStatus } from '../api.ts';
import { timestamp } from './container.ts';
import { KUBELET_PORT } from './log-server.ts';

const LEASES = '/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases';
const CAPACITY = { cpu: '64', memory: '64Gi', pods: '110' };

export interface Description {
  labels?: Record<string, string>;
  /** Added to the default, such as `{ 'nvidia.com/gpu': '2' }`. */
  capacity?: Record<string, string | number>;
}

export async function register(
  api: Api,
  name: string,
  address: string,
  { labels, capacity }: Description,
): Promise<void> {
  await api.call('POST', '/api/v1/nodes', {
    metadata: {
      name,
      labels: { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', ...labels },
    },
    status: {
      capacity: { ...CAPACITY, ...capacity },
      addresses: [
        { type: 'InternalIP', address },
        { type: 'Hostname', address: name },
      ],
      daemonEndpoints: { kubeletEndpoint: { Port: KUBELET_PORT } },
      conditions: healthy(),
    },
  });
  await untaint(api, name);
}

/** Admission taints a new node as not ready, and there may be no controller to undo that. */
export async function untaint(api: Api, name: string): Promise<void> {
  await api.call('PATCH', `/api/v1/nodes/${name}`, { spec: { taints: null } });
}

/** Undoes what the node controller writes about a node that has been silent. */
export async function reportHealthy(api: Api, name: string): Promise<void> {
  await api.call('PATCH', `/api/v1/nodes/${name}/status`, { status: { conditions: healthy() } });
}

export async function renewLease(api: Api, name: string): Promise<void> {
  const renewTime = new Date().toISOString().replace('Z', '000Z');
  const spec = { holderIdentity: name, leaseDurationSeconds: 40, renewTime };
  await api.call('PATCH', `${LEASES}/${name}`, { spec }).catch((error) => {
    if (!hasStatus(error, 404)) throw error;
    return api.call('POST', LEASES, { metadata: { name }, spec });
  });
}

function healthy(): object[] {
  const times = { lastHeartbeatTime: timestamp(), lastTransitionTime: timestamp() };
  return [
    { type: 'MemoryPressure', status: 'False', reason: 'KubeletHasSufficientMemory', ...times },
    { type: 'DiskPressure', status: 'False', reason: 'KubeletHasNoDiskPressure', ...times },
    { type: 'PIDPressure', status: 'False', reason: 'KubeletHasSufficientPID', ...times },
    { type: 'Ready', status: 'True', reason: 'KubeletReady', ...times },
  ];
}
