// Real `kubectl drain` and the real garbage collector, against the built `serve` and `sidecar`.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { installKubectl } from '../../clusters/kubernetes/programs.ts';
import { APPS, isProvisionable, SharedKubernetes } from '../../drivers/kubernetes/cluster.ts';
import { withdrawRight } from '../../drivers/kubernetes/rights.ts';
import { KUBERNETES } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { box, json, launches, SIGN_IN, specFile } from '../workers.ts';
import { podsOf, serveFor, startSidecar } from './site.ts';

describeWith(KUBERNETES, 'a Kubernetes cluster that shrinks and grows', () => {
  const k = new SharedKubernetes({ nodes: 1, controllers: ['garbage-collector-controller'] });
  let kubectl: string;
  beforeAll(async () => void (kubectl = await installKubectl()), 600_000);

  const polite = () => `cd '${box.dir}'; trap 'exit 0' TERM; ${SIGN_IN}; sleep 600 & wait`;

  function drain(node: string) {
    onTestFinished(() =>
      k.api('PATCH', `/api/v1/nodes/${node}`, { spec: { unschedulable: null } }),
    );
    const env = { KUBECONFIG: k.cluster.kubeconfig, HOME: box.dir };
    return promisify(execFile)(kubectl, ['drain', node, '--timeout=60s'], { env });
  }

  async function launch(roles, count: number) {
    const { client } = await serveFor(k);
    const sidecar = await startSidecar(k);
    await json('apply', specFile({ name: 'app', roles }));
    await expect.poll(launches).toHaveLength(count);
    return { sidecar, roles: async () => (await client.status('app')).roles };
  }

  it('is drained with no --force, and an evicted job that exits 0 runs again', async () => {
    const command = polite();
    const annotations = { 'karpenter.sh/do-not-disrupt': '2h' };
    const own = { command, restart: 'never', kubernetes: { pod: { metadata: { annotations } } } };
    const { roles } = await launch(
      { web: { command }, job: { command, restart: 'never' }, own },
      3,
    );
    const pods = await podsOf(k, 'app');
    const notes = (instance) =>
      ['cluster-autoscaler.kubernetes.io/safe-to-evict', 'karpenter.sh/do-not-disrupt'].map(
        (key) => pods[instance].metadata.annotations[key],
      );
    expect(['web-0', 'job-0', 'own-0'].map(notes)).toEqual([
      ['true', undefined],
      ['false', 'true'],
      ['false', '2h'],
    ]);

    // The collector is at work: it deletes a pod like ours whose owner has another uid.
    const [owner] = pods['web-0'].metadata.ownerReferences;
    const metadata = { name: 'orphan', ownerReferences: [{ ...owner, uid: 'of-an-earlier-one' }] };
    const spec = { containers: [{ name: 'main', image: 'a' }], nodeSelector: { none: 'none' } };
    await k.api('POST', `${APPS}/pods`, { metadata, spec });
    await expect.poll(() => k.names()).not.toContain('orphan');
    expect(
      (await k.list()).map((pod) => [pod.metadata.uid, pod.metadata.deletionTimestamp]),
    ).toEqual(Object.values(pods).map((pod) => [pod.metadata.uid, undefined]));

    await k.addNodeForTest('spare');
    await drain('node-1');
    const moved = { running: 1, preempted: 1, succeeded: 0, failed: 0 };
    await expect.poll(roles).toMatchObject({ web: moved, job: moved, own: moved });
    expect((await k.list()).map(({ spec }) => spec.nodeName)).toEqual(Array(3).fill('spare'));
  });

  it('works without the right to get its namespace, and says that a drain will need --force', async () => {
    await withdrawRight(k, 'get', 'namespaces');
    const { sidecar } = await launch({ web: { command: polite(), instances: 2 } }, 2);
    expect(sidecar.stderr.match(/kubectl drain will need --force/g)).toHaveLength(1);
    await expect(drain('node-1')).rejects.toThrow(/declare no controller/);
  });

  it('is asked for a node by a spread role, whose waiting pod leaves a restarting instance its node', async () => {
    const db = { command: polite(), instances: 2, data: true, placement: { spread: true } };
    const { roles } = await launch({ db }, 1);
    const pending = async () => (await k.list()).filter(({ spec }) => !spec.nodeName);
    await expect.poll(async () => (await pending()).map(isProvisionable)).toEqual([true]);

    const [{ instance: first }] = launches();
    await k.api('DELETE', `${APPS}/pods/${(await podsOf(k, 'app'))[first].metadata.name}`);
    await expect.poll(launches).toHaveLength(2);
    await k.addNodeForTest('new');
    await expect.poll(roles).toMatchObject({ db: { running: 2 } });
    expect(await podsOf(k, 'app')).toMatchObject({
      [first]: { spec: { nodeName: 'node-1' } },
      [first === 'db-0' ? 'db-1' : 'db-0']: { spec: { nodeName: 'new' } },
    });
  });
});
