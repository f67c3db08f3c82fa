// One control plane for a file of tests. Drivers have only the rights of infra/kubernetes/rbac.yaml.
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { openKubernetesDriver } from '../../../lib/drivers/kubernetes/kubernetes-driver.ts';
import { type KubernetesCluster, startKubernetes } from '../../support/kubernetes.ts';
import { Harness } from '../contract/harness.ts';

export const APPS = '/api/v1/namespaces/herdwick-apps';
export const SLEEPER = 'echo $$; exec sleep 600';

export class SharedKubernetes {
  cluster: KubernetesCluster;

  constructor(options = {}) {
    beforeAll(async () => void (this.cluster = await startKubernetes(options)), 600_000);
    afterAll(() => this.cluster?.close());
  }

  /** For the contract. The test's pods are removed after it. */
  drivers = (options = {}) => {
    const opened = [];
    onTestFinished(async () => {
      for (const driver of opened) await driver.close();
      await this.api('DELETE', `${APPS}/pods?gracePeriodSeconds=0`);
      await this.api('DELETE', `${APPS}/secrets`);
      await this.api('DELETE', `${APPS}/services`);
    });
    return async (more = {}) => {
      const env = { KUBECONFIG: this.cluster.sidecarKubeconfig };
      const timing = { noteworthyMs: 100, reviewMs: 50, ...options.timing };
      const settings = { env, cluster: 'default', owner: 'tests', ...options, timing, ...more };
      opened.push(await openKubernetesDriver(settings));
      return opened.at(-1);
    };
  };

  async attach(options = {}) {
    return new Harness(await this.drivers(options)());
  }

  api(method, path, body?) {
    return this.cluster.api(method, path, body);
  }

  async list(kind = 'pods') {
    return (await this.api('GET', `${APPS}/${kind}`)).items;
  }

  async names(kind = 'pods') {
    return (await this.list(kind)).map(({ metadata }) => metadata.name);
  }

  pod(name) {
    return this.api('GET', `${APPS}/pods/${name}`);
  }

  /** Waits for there to be just one. */
  async onlyPod() {
    await expect.poll(() => this.names()).toHaveLength(1);
    return (await this.list())[0];
  }

  /** Undone after the test. */
  async patchNode(name, patch, undo) {
    onTestFinished(() => this.api('PATCH', `/api/v1/nodes/${name}`, undo));
    await this.api('PATCH', `/api/v1/nodes/${name}`, patch);
  }

  /** The node is removed after the test. */
  async addNodeForTest(name, options = {}) {
    const node = await this.cluster.addNode(name, options);
    onTestFinished(async () => {
      this.cluster.nodes.splice(this.cluster.nodes.indexOf(node), 1);
      await node.close();
      await this.api('DELETE', `/api/v1/nodes/${name}`);
    });
  }

  node(name) {
    return this.cluster.nodes.find((node) => node.name === name);
  }
}

/** A container that runs, with its host. */
export async function running(h: Harness, command = SLEEPER, launch = {}, request = {}) {
  const container = await h.start(command, launch, request);
  const pid = Number(await h.line(container));
  return { container, pid, host: h.all('allocated', container)[0].host };
}

export const waitOf = (h: Harness, role = 'web') => h.all('waiting').at(-1)?.roles[role];

/** Karpenter's rules for the pods that it adds nodes for, as its provisioner's source has them. */
export function isProvisionable({ spec, status }) {
  const {
    requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms = [] } = {},
    preferredDuringSchedulingIgnoredDuringExecution: preferred = [],
  } = spec.affinity?.nodeAffinity ?? {};
  // Its later versions check only the required terms.
  const terms = [...nodeSelectorTerms, ...preferred.map(({ preference }) => preference)];
  const namesNodes = ({ matchFields, matchExpressions = [] }) =>
    matchFields || matchExpressions.some(({ key }) => key === 'kubernetes.io/hostname');
  const failed = status.conditions?.some(({ reason }) => reason === 'Unschedulable') ?? false;
  return failed && !terms.some(namesNodes);
}
