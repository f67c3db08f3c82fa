import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { KUBERNETES, startKubernetes } from '../support/kubernetes.ts';
import { describeWith } from '../support/prerequisite.ts';
import { isAlive } from '../support/processes.ts';
import { createPod, createSecret, sh, stateOf } from './pods.ts';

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
});
