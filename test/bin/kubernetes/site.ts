// The built `serve` and `sidecar` on a Kubernetes cluster, with only the rights of rbac.yaml.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { APPS, type SharedKubernetes } from '../../drivers/kubernetes/cluster.ts';
import { ROOT } from '../../support/bin.ts';
import { box, json } from '../workers.ts';

export const EXAMPLE = parse(readFileSync(join(ROOT, 'examples/kubernetes.yaml'), 'utf8'), {
  merge: true,
});

/** The real kubelet takes seconds over each step, and more on a busy machine. */
export const PATIENTLY = { timeout: 120_000, interval: 200 };

/** Whatever pods, Secrets and Services the test leaves are removed after it. */
export function clearAfterTest(shared: SharedKubernetes) {
  onTestFinished(async () => {
    await shared.api('DELETE', `${APPS}/pods?gracePeriodSeconds=0`);
    await shared.api('DELETE', `${APPS}/secrets`);
    await shared.api('DELETE', `${APPS}/services`);
  });
}

export function serveFor(shared: SharedKubernetes, ...flags: string[]) {
  clearAfterTest(shared);
  return box.serve(['--driver', 'none', ...flags]);
}

export async function startSidecar(shared: SharedKubernetes, ...flags: string[]) {
  const env = { KUBECONFIG: shared.cluster.sidecarKubeconfig };
  const sidecar = box.start(['sidecar', '--driver', 'kubernetes', ...flags], env);
  await expect.poll(() => sidecar.stderr).toContain('is running');
  return sidecar;
}

/** By instance. */
export async function podsOf(shared: SharedKubernetes, app: string) {
  const { items } = await shared.api('GET', `${APPS}/pods?labelSelector=herdwick/app%3D${app}`);
  return Object.fromEntries(items.map((pod) => [pod.metadata.labels['herdwick/instance'], pod]));
}

/** For a cluster with no DNS. References then give pods' addresses, so the two restart together. */
export function asGangByAddress(example) {
  const spec = structuredClone(example);
  spec.kubernetes.pod.spec.dnsPolicy = 'Default';
  return { ...spec, gang: { restarts: 'unlimited' } };
}

/** Waits until each of the example's roles has heard this attempt of the other, at its name or else its address. */
export async function rallied(shared: SharedKubernetes, ping: number, pong: number) {
  const heard = async () => {
    const { logs } = await json('logs', 'rally');
    return Object.fromEntries(logs.map((log) => [log.instance, log.text.split('\n').at(-2)]));
  };
  const said = { 'ping-0': `ping-0 in attempt ${ping}`, 'pong-0': `pong-0 in attempt ${pong}` };
  const both = (from) => ({ 'ping-0': from('pong-0'), 'pong-0': from('ping-0') });
  await expect.poll(heard, PATIENTLY).toEqual(both((peer) => expect.stringContaining(said[peer])));
  await json('wait', 'rally', '--for', 'ready');

  const pods = await podsOf(shared, 'rally');
  const from = (peer: string) => {
    const { spec, status } = pods[peer];
    const host = spec.subdomain ? `${peer}.${spec.subdomain}.herdwick-apps.svc` : status.podIP;
    return `Heard ${said[peer]} at ${host}:${spec.containers[0].ports[0].containerPort}`;
  };
  expect(await heard()).toEqual(both(from));
  expect(pods['ping-0'].status.podIP).not.toBe(pods['pong-0'].status.podIP);
  return pods;
}

export async function leavesNothing(shared: SharedKubernetes) {
  const kinds = ['pods', 'secrets', 'services'];
  const left = async () => (await Promise.all(kinds.map((kind) => shared.names(kind)))).flat();
  await expect.poll(left, PATIENTLY).toEqual([]);
}
