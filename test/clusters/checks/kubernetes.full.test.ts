import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { KUBERNETES, startKubernetes } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { isAlive } from '../../support/processes.ts';
import { KubernetesCluster } from '../kubernetes/cluster.ts';
import { waitFor } from '../wait.ts';
import { abandonCluster } from './abandoned.ts';
import { scratch, start, STARTER } from './command.ts';
import {
  conditionOf,
  createPod,
  createSecret,
  hasEnded,
  isReady,
  isRunning,
  sh,
  stateOf,
  STUBBORN,
} from './pods.ts';

const APPS = '/api/v1/namespaces/herdwick-apps';

async function statusOf(url, options) {
  const [reply] = await once(get(url, { ...options, agent: false }), 'response');
  return reply.resume().statusCode;
}

describeWith(KUBERNETES, 'the Kubernetes test cluster', () => {
  test('runs a held pod once its Secret exists, and leaves no process', async () => {
    const cluster = await startKubernetes();
    onTestFinished(() => cluster.close());
    const script = 'setsid sleep 900 & echo $WORD $$$$ $!; wait';
    const pod = await createPod(cluster, sh(script, { envFrom: [{ secretRef: { name: 'go' } }] }));

    const held = await pod.until((now) => stateOf(now).waiting?.message);
    expect(stateOf(held).waiting).toEqual({
      reason: 'CreateContainerConfigError',
      message: 'secret "go" not found',
    });
    expect(held.status.podIP).toMatch(/^127\./);
    await expect(pod.log()).rejects.toMatchObject({ status: 400 });

    await createSecret(cluster, 'go', { WORD: 'hello' });
    await pod.nudge();
    await pod.printed('hello');
    const daemons = ['etcd', 'kube-apiserver', 'kube-scheduler'].map((name) =>
      readFileSync(join(cluster.dir, name, 'pid'), 'utf8'),
    );
    const pids = [...daemons, ...(await pod.log()).split(' ').slice(1)].map(Number);
    expect(pids.filter(isAlive)).toHaveLength(5);

    await cluster.close();
    expect(pids.filter(isAlive)).toEqual([]);
  });

  test('ends with a starter that is killed', () => abandonCluster({ nodes: 1 }));

  test("the command gives a kubeconfig with the sidecar's rights and no more", async () => {
    const env = join(scratch(), 'env');
    const command = start([...STARTER, 'kubernetes', '--dir', join(env, '..')]);
    await waitFor('the cluster', () => existsSync(env) || command.code !== undefined);
    const [, file] = /^KUBECONFIG=.+\nSIDECAR_KUBECONFIG=(.+)$/m.exec(readFileSync(env, 'utf8'));
    const { clusters, users, contexts } = parse(readFileSync(file, 'utf8'));
    expect(contexts[0].context.namespace).toBe('herdwick-apps');
    const { server, 'certificate-authority-data': ca } = clusters[0].cluster;
    const headers = { authorization: `Bearer ${users[0].user.token}` };
    const read = (path) => statusOf(server + path, { ca: Buffer.from(ca, 'base64'), headers });
    expect(await read(`${APPS}/pods`)).toBe(200);
    expect(await read(`${APPS}/secrets`)).toBe(403);

    command.child.kill('SIGTERM');
    expect((await command.ended).code).toBe(0);
    expect(existsSync(env)).toBe(false);
  });

  test('refuses a real kubelet outside a private network', async () => {
    vi.stubEnv('HERDWICK_PRIVATE_NETWORK', 'net:[0]');
    onTestFinished(() => void vi.unstubAllEnvs());
    const refusal = KubernetesCluster.start(scratch(), { kubelet: true });
    await expect(refusal).rejects.toThrow('npm run test:kubelet');
  });

  describe('with controllers', () => {
    let cluster, node;
    const onNode = (container, spec = {}) =>
      createPod(cluster, container, { nodeName: node.name, ...spec });
    beforeAll(async () => {
      const flags = { controllers: ['--node-monitor-grace-period=8s', '--node-monitor-period=1s'] };
      const controllers = ['nodelifecycle'];
      cluster = await startKubernetes({ nodes: 1, controllers, raisedLimits: true, flags });
      [node] = cluster.nodes;
    });
    afterAll(() => cluster?.close());

    test('a client certificate logs in as its user', async () => {
      const as = ({ certFile, keyFile }) => {
        const [ca, cert, key] = [cluster.caFile, certFile, keyFile].map((f) => readFileSync(f));
        return statusOf(`${cluster.url}${APPS}/pods`, { ca, cert, key });
      };
      expect(await as(cluster.issueClientCertificate('ann', ['system:masters']))).toBe(200);
      expect(await as(cluster.issueClientCertificate('bob'))).toBe(403);
    });

    test('an added node draws the pods that ask for its labels and capacity', async () => {
      const gpu = { 'example.com/gpu': '1' };
      await cluster.addNode('big', { labels: { size: 'big' }, capacity: gpu, inert: true });
      const container = sh('true', { resources: { limits: gpu } });
      const pod = await createPod(cluster, container, { nodeSelector: { size: 'big' } });
      const { spec, status } = await pod.until((now) => now.spec.nodeName);
      expect([spec.nodeName, status.phase]).toEqual(['big', 'Pending']);
    });

    test("a probe goes to the pod's own address", async () => {
      const serve = "require('http').createServer((_, r) => r.end()).listen(8080, process.env.IP)";
      const pod = await onNode({
        command: ['node', '-e', serve],
        env: [{ name: 'IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } }],
        readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1 },
      });
      await pod.until(isReady);
    });

    test('a second delete shortens the grace', async () => {
      const pod = await onNode(STUBBORN);
      await pod.printed('up');
      await pod.remove(900);
      await pod.printed('term');
      await pod.remove(1);
      await pod.gone();
    });

    test('oomKill, evict and refuseNext each end a pod in their own way', async () => {
      const [greedy, evicted] = [await onNode(STUBBORN), await onNode(STUBBORN)];
      await node.oomKill(greedy.name);
      const { terminated } = stateOf(await greedy.until(hasEnded));
      expect(terminated).toMatchObject({ exitCode: 137, reason: 'OOMKilled' });

      await node.evict(evicted.name);
      const ended = await evicted.until(hasEnded);
      expect(ended.status).toMatchObject({ phase: 'Failed', reason: 'Evicted' });
      expect(conditionOf(ended, 'DisruptionTarget').reason).toBe('TerminationByKubelet');

      node.refuseNext('OutOfcpu', 'No room.');
      const { status } = await (await onNode(sh('true'))).until(hasEnded);
      expect(status).toMatchObject({ phase: 'Failed', reason: 'OutOfcpu', message: 'No room.' });
      expect(status.containerStatuses).toBeUndefined();
    });

    test('a paused node is taken for lost, and catches up when it resumes', async () => {
      const earlier = await onNode(STUBBORN);
      await earlier.until(isReady);
      node.pause();
      const later = await onNode(sh('true'));
      await earlier.until((now) => !isReady(now));
      expect((await later.read()).status.containerStatuses).toBeUndefined();
      node.resume();
      await later.until(hasEnded);
      await earlier.until(isReady);
    });

    test('pods outlive a restart of the API server', async () => {
      const pod = await onNode(STUBBORN);
      await pod.until(isRunning);
      await pod.printed('up');
      await cluster.restartApiServer();
      await pod.remove(900);
      await pod.printed('up\nterm');
    });
  });
});
