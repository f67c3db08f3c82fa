// Sums up a run's resources, from its instances, requests and endpoints.
import type { Endpoint, InstanceView, RequestView, RunState } from '../protocol/api.ts';
import type { CallOptions } from './options.ts';
import type { Run } from './run.ts';

interface Resources {
  containers: number;
  memoryMb: number;
  vcores: number;
}

interface Usage {
  /** The hosts that hold a container. */
  hosts: string[];
  /** What the RM has granted, including containers that are starting or being released. */
  held: Resources;
  /** What the RM has been asked for, and has yet to grant. */
  pending: Resources;
}

/** What a run has and has asked for, in all and by role. */
export interface ResourceReport extends Usage {
  app: string;
  run: string;
  cluster: string;
  state: RunState;
  roles: Record<string, Usage & { desired: number; instances: InstanceView[] }>;
  /** The ready addresses of each named port, as `role.port`. */
  services: Record<string, { instance: string; address: string; port: number }[]>;
}

/** Reads the three lists, and sums them. */
export async function report(run: Run, options: CallOptions): Promise<ResourceReport> {
  const { client, app } = run;
  const lists = Promise.all([
    client.all(app, 'instances', {}, options),
    client.all(app, 'requests', {}, options),
    client.all(app, 'endpoints', {}, options),
  ]);
  const [[instances, requests, endpoints], status] = await run.own(lists, options);
  const roles = Object.entries(status.roles).map(([name, { desired }]) => {
    const own = instances.filter(({ role }) => role === name);
    const asked = requests.filter(({ role }) => role === name);
    return [name, { desired, ...usageOf(own, asked), instances: own }] as const;
  });
  return {
    app,
    run: run.id,
    cluster: status.cluster,
    state: status.state,
    ...usageOf(instances, requests),
    roles: Object.fromEntries(roles),
    services: servicesOf(endpoints),
  };
}

function usageOf(instances: InstanceView[], requests: RequestView[]): Usage {
  const granted = instances.filter(({ container }) => container !== null);
  // The lists are read apart, so one may show the grant for a request that the other still has.
  const names = new Set(granted.map(({ name }) => name));
  return {
    hosts: [...new Set(granted.flatMap(({ host }) => host ?? []))].sort(),
    held: sum(granted),
    pending: sum(requests.filter(({ instance }) => !names.has(instance))),
  };
}

function sum(sizes: Pick<InstanceView, 'memoryMb' | 'vcores'>[]): Resources {
  return {
    containers: sizes.length,
    memoryMb: sizes.reduce((total, { memoryMb }) => total + (memoryMb ?? 0), 0),
    // Whole thousandths add up exactly, as 0.1 and 0.2 do not.
    vcores: sizes.reduce((total, { vcores }) => total + Math.round((vcores ?? 0) * 1000), 0) / 1000,
  };
}

function servicesOf(endpoints: Endpoint[]): ResourceReport['services'] {
  const services: ResourceReport['services'] = {};
  for (const { role, instance, address, ports } of endpoints) {
    for (const [name, port] of Object.entries(ports)) {
      (services[`${role}.${name}`] ??= []).push({ instance, address, port });
    }
  }
  return services;
}
