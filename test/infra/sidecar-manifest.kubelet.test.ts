// The manifest's own pod: not root, on a read-only root, and logged in by its service account.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { PATIENTLY, serveFor } from '../bin/kubernetes/site.ts';
import { isReady } from '../clusters/checks/pods.ts';
import { SharedKubernetes } from '../drivers/kubernetes/cluster.ts';
import { ROOT, SECRET } from '../support/bin.ts';
import { KUBELET } from '../support/kubernetes.ts';
import { describeWith } from '../support/prerequisite.ts';
import { OWN, readManifest, withFlags } from './sidecar-manifest.ts';

/** Stands for the image, which nothing here can build: by mount path, the machine's own files. */
const IMAGE = { '/usr/lib': '/usr/lib', '/opt/node': process.execPath, '/opt/herdwick': ROOT };

/** What the ServiceAccount admission plugin would add. */
const ACCOUNT = {
  mountPath: '/var/run/secrets/kubernetes.io/serviceaccount',
  sources: [
    { serviceAccountToken: { path: 'token' } },
    { configMap: { name: 'ca' } },
    {
      downwardAPI: {
        items: [{ path: 'namespace', fieldRef: { fieldPath: 'metadata.namespace' } }],
      },
    },
  ],
};

describeWith(KUBELET, "the sidecar's manifest on the real kubelet", () => {
  const shared = new SharedKubernetes({ kubelet: true });

  test('runs an app, whose worker calls back for its secret', async () => {
    const { url, caFile, nodeAddress } = shared.cluster;
    const server = await serveFor(shared);
    const create = (kind, name, more) =>
      shared.api('POST', `${OWN}/${kind}`, { metadata: { name }, ...more });
    const stringData = { HERDWICK_URL: server.url, HERDWICK_WEBHOOK_SECRET: SECRET };
    await create('secrets', 'sidecar', { stringData });
    await create('secrets', 'app-greeter', { stringData: { password: 'open-sesame' } });
    await create('configmaps', 'ca', { data: { 'ca.crt': readFileSync(caFile, 'utf8') } });

    const { spec } = readManifest().pod;
    const [container] = spec.containers;
    const mount = (mountPath, source) => {
      const name = `added-${spec.volumes.length}`;
      spec.volumes.push({ name, ...source });
      container.volumeMounts.push({ name, mountPath, readOnly: true });
    };
    for (const [at, path] of Object.entries(IMAGE)) mount(at, { hostPath: { path } });
    mount(ACCOUNT.mountPath, { projected: { sources: ACCOUNT.sources } });
    container.image = 'localhost/debian:1';
    container.command = ['/opt/node', '/opt/herdwick/dist/herdwick.js'];
    // There are no Services, and only the node's network reaches the API server.
    spec.hostNetwork = true;
    const listen = `${nodeAddress}:${container.ports[0].containerPort}`;
    container.args = withFlags(container.args, { listen, advertise: `http://${listen}` });
    const { hostname, port } = new URL(url);
    container.env.push(
      { name: 'KUBERNETES_SERVICE_HOST', value: hostname },
      { name: 'KUBERNETES_SERVICE_PORT', value: port },
    );
    await create('pods', 'sidecar', { spec });
    const log = () => shared.api('GET', `${OWN}/pods/sidecar/log`);
    await expect.poll(log, PATIENTLY).toContain('is running');
    await expect
      .poll(async () => isReady(await shared.api('GET', `${OWN}/pods/sidecar`)))
      .toBe(true);

    const command = `
      fetched=$(curl -fsS -H "Authorization: Bearer $HERDWICK_WORKER_TOKEN" $HERDWICK_SIDECAR/v1/secrets/password)
      [ "$fetched $PASSWORD" = 'open-sesame open-sesame' ]`;
    const web = {
      command,
      image: container.image,
      restart: 'never',
      secrets: { PASSWORD: 'password' },
    };
    await server.client.apply({ name: 'greeter', roles: { web } });
    await expect
      .poll(() => server.client.status('greeter'), PATIENTLY)
      .toMatchObject({ state: 'succeeded' });
  });
});
