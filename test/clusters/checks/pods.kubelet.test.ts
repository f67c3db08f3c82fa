import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { KUBELET, startKubernetes } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { podCases } from './pod-cases.ts';
import { conditionOf, createPod, hasEnded, isReady, sh, stateOf } from './pods.ts';

const DEBIAN = { image: 'localhost/debian:1' };

describeWith(KUBELET, 'the real kubelet', () => {
  let cluster;
  beforeAll(async () => void (cluster = await startKubernetes({ kubelet: true })));
  afterAll(() => cluster?.close());
  podCases(() => cluster);

  describe.concurrent('beyond what a stand-in does', () => {
    test('pods and the test reach each other', async ({ onTestFinished }) => {
      const server = createServer(({ socket }, response) => response.end(socket.remoteAddress));
      await once(server.listen(0, cluster.nodeAddress), 'listening');
      onTestFinished(() => void server.close());
      const serve = 'echo served >/tmp/index.html; httpd -f -p 80 -h /tmp';
      const readinessProbe = { httpGet: { port: 80 }, periodSeconds: 1 };
      const web = await createPod(cluster, sh(serve, { readinessProbe }));
      const { podIP } = (await web.until(isReady)).status;
      expect(await (await fetch(`http://${podIP}`)).text()).toBe('served\n');

      const urls = `http://${podIP} http://${cluster.nodeAddress}:${server.address().port}`;
      const client = await createPod(cluster, sh(`curl -sS ${urls}`, DEBIAN));
      const { status } = (await client.history(hasEnded)).find((pod) => pod.status.podIP);
      expect(await client.log()).toBe(`served\n${status.podIP}`);
    });

    test("the Debian image has GNU's tools, for any user", async () => {
      const script = 'cd /tmp; id -un >a; tar -czf t a; tar -xzOf t; bash -c "ls --version"';
      const securityContext = { runAsUser: 65534 };
      const pod = await createPod(cluster, sh(script, { ...DEBIAN, securityContext }));
      await pod.until(hasEnded);
      expect(await pod.log()).toMatch(/^nobody\nls \(GNU coreutils\)/);
    });

    test('a container over its memory limit is killed', async () => {
      const resources = { limits: { memory: '32Mi' } };
      // containerd can miss the cause if the kill comes as the container starts.
      const container = sh('sleep 2; exec tail /dev/zero', { ...DEBIAN, resources });
      const ended = await (await createPod(cluster, container)).until(hasEnded);
      expect(stateOf(ended).terminated).toMatchObject({ exitCode: 137, reason: 'OOMKilled' });
      expect(conditionOf(ended, 'DisruptionTarget')).toBeUndefined();
    });

    test('a pod that does not fit is refused, with no container status', async () => {
      const container = sh('true', { resources: { requests: { cpu: '9000' } } });
      const pod = await createPod(cluster, container, { nodeName: cluster.kubelet.name });
      const { status } = await pod.until(hasEnded);
      expect(status).toMatchObject({ phase: 'Failed', reason: 'OutOfcpu' });
      expect(status.containerStatuses).toBeUndefined();
    });
  });
});
