// The built `serve` and `sidecar` on a Kubernetes cluster, with only the rights of rbac.yaml.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { APPS, type SharedKubernetes } from '../../drivers/kubernetes-cluster.ts';
import { ROOT } from '../../support/bin.ts';
import { box, json } from './workers.ts';

export const EXAMPLE = readFileSync(join(ROOT, 'examples/kubernetes.yaml'), 'utf8');

/** The real kubelet takes seconds over each step, and more on a busy machine. */
export const PATIENTLY = { timeout: 120_000, interval: 200 };

/** Whatever pods and Secrets the test leaves are removed after it. */
export async function serveFor(shared: SharedKubernetes, ...flags: string[]) {
  onTestFinished(async () => {
    await shared.api('DELETE', `${APPS}/pods?gracePeriodSeconds=0`);
    await shared.api('DELETE', `${APPS}/secrets`);
  });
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

/** Waits until each of the example's roles has heard the other, at the address of that one's pod. */
export async function rallied(shared: SharedKubernetes, generation: number) {
  const heard = async () =>
    Object.fromEntries((await json('logs', 'rally')).logs.map((log) => [log.instance, log.text]));
  const something = expect.stringContaining(`of generation ${generation} at`);
  await expect.poll(heard, PATIENTLY).toEqual({ 'ping-0': something, 'pong-0': something });
  await json('wait', 'rally', '--for', 'ready');

  const pods = await podsOf(shared, 'rally');
  const from = (peer: string) => {
    const { spec, status } = pods[peer];
    const port = spec.containers[0].ports[0].containerPort;
    return `Heard ${peer} of generation ${generation} at ${status.podIP}:${port}\n`;
  };
  expect(await heard()).toEqual({ 'ping-0': from('pong-0'), 'pong-0': from('ping-0') });
  expect(pods['ping-0'].status.podIP).not.toBe(pods['pong-0'].status.podIP);
  return pods;
}

export async function leavesNothing(shared: SharedKubernetes) {
  const left = async () => [...(await shared.names()), ...(await shared.names('secrets'))];
  await expect.poll(left, PATIENTLY).toEqual([]);
}
