import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { serveFor } from '../bin/kubernetes/site.ts';
import { box, lines } from '../bin/workers.ts';
import { SharedKubernetes } from '../drivers/kubernetes/cluster.ts';
import { KUBERNETES } from '../support/kubernetes.ts';
import { describeWith } from '../support/prerequisite.ts';
import { flagOf, OWN, readManifest, withFlags } from './sidecar-manifest.ts';

describeWith(KUBERNETES, "the sidecar's manifest", () => {
  const shared = new SharedKubernetes({ nodes: 1 });

  test('passes strict validation, and the restricted level of pod security', async () => {
    const { deployment, service, pod } = readManifest();
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await shared.api('PATCH', OWN, { metadata: { labels } });
    const tryOut = (path, object) =>
      shared.api('POST', `${path}?fieldValidation=Strict&dryRun=All`, object);

    // The level takes a moment to hold, and it refuses only pods, never their Deployment.
    const lax = { ...pod, spec: { ...pod.spec, securityContext: {} } };
    const refusal = () => tryOut(`${OWN}/pods`, lax).catch(({ message }) => message);
    await expect.poll(refusal).toMatch(/violates PodSecurity/);
    await tryOut(`${OWN}/pods`, pod);
    await tryOut('/apis/apps/v1/namespaces/herdwick/deployments', deployment);
    await tryOut(`${OWN}/services`, service);
    await shared.api('GET', `${OWN}/serviceaccounts/${pod.spec.serviceAccountName}`);
  });

  test('advertises its Service, which leads to the port that it listens on', () => {
    const { service, pod } = readManifest();
    const [{ args, ports }] = pod.spec.containers;
    const { name, namespace } = service.metadata;
    const [{ port, targetPort }] = service.spec.ports;
    expect(flagOf(args, 'advertise')).toBe(`http://${name}.${namespace}.svc:${port}`);
    expect(pod.metadata.labels).toMatchObject(service.spec.selector);
    const { containerPort } = ports.find(({ name }) => name === targetPort);
    expect(flagOf(args, 'listen')).toBe(`[::]:${containerPort}`);
  });

  test("starts a sidecar that runs an app, with the app's secret", async () => {
    const [{ args, env, volumeMounts }] = readManifest().pod.spec.containers;
    const { client } = await serveFor(shared);
    // The sandbox stands for the container's root, and loopback for its network.
    for (const { mountPath } of volumeMounts)
      mkdirSync(join(box.dir, mountPath), { recursive: true });
    const { mountPath } = volumeMounts.find(({ name }) => name === 'greeter');
    expect(dirname(mountPath)).toBe(flagOf(args, 'secrets'));
    box.file(join(mountPath, 'password'), 'open-sesame');
    const [data, secrets] = ['data', 'secrets'].map((flag) => join(box.dir, flagOf(args, flag)));
    const given = env.map(({ name, valueFrom }) => [name, box.env[valueFrom.secretKeyRef.key]]);
    box.env = { ...Object.fromEntries(given), KUBECONFIG: shared.cluster.sidecarKubeconfig };
    const sidecar = box.start(withFlags(args, { data, secrets, listen: '127.0.0.1' }));
    await expect.poll(() => sidecar.stderr).toContain('is running');

    const command = `echo "$PASSWORD $HERDWICK_SIDECAR" >${box.dir}/seen; exec sleep 600`;
    const web = { command, secrets: { PASSWORD: 'password' } };
    await client.apply({ name: 'greeter', roles: { web } });
    await expect.poll(() => lines('seen')).toEqual([`open-sesame ${flagOf(args, 'advertise')}`]);
  });
});
