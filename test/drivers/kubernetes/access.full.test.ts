// Each way of logging in, against a real API server.
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { systemClock } from '../../../lib/base/clock.ts';
import { Client } from '../../../lib/drivers/kubernetes/api/client.ts';
import { findAccess } from '../../../lib/drivers/kubernetes/api/kubeconfig.ts';
import { HttpTransport } from '../../../lib/drivers/kubernetes/api/transport.ts';
import { KUBERNETES } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { base64, EXEC_VERSION, Home, kubeconfig } from './access.ts';
import { APPS, SharedKubernetes } from './cluster.ts';

const OWN = '/api/v1/namespaces/herdwick';
const SIDECAR = 'system:serviceaccount:herdwick:sidecar';

describeWith(KUBERNETES, 'logging in to Kubernetes', () => {
  const k = new SharedKubernetes({ nodes: 1 });
  let tokens = 0;

  function envOf(home: Home, user: object, cluster = {}) {
    const ours = { server: k.cluster.url, 'certificate-authority': k.cluster.caFile, ...cluster };
    return home.env(kubeconfig(user, ours, { namespace: 'herdwick-apps' }));
  }

  function clientOf(env, serviceAccount = env.HOME) {
    const client = new Client(
      new HttpTransport(findAccess(env, serviceAccount), env, systemClock),
      systemClock,
    );
    onTestFinished(() => client.close());
    return client;
  }

  async function whoIs(client: Client) {
    const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
    return (await client.call<{ status }>('POST', path, {})).status.userInfo;
  }

  /** `revoke` resolves once the server, which remembers a good token for 10 s, refuses it. */
  async function revocable() {
    const name = `token-${++tokens}`;
    await k.api('POST', `${OWN}/secrets`, { metadata: { name } });
    const spec = { boundObjectRef: { apiVersion: 'v1', kind: 'Secret', name } };
    const { token } = (await k.api('POST', `${OWN}/serviceaccounts/sidecar/token`, { spec }))
      .status;
    const revoke = async () => {
      await k.api('DELETE', `${OWN}/secrets/${name}`);
      const client = clientOf(envOf(new Home(), { token }));
      await expect.poll(() => whoIs(client).catch(({ status }) => status)).toBe(401);
    };
    return { token, revoke };
  }

  function pairOf(user: string) {
    const { certFile, keyFile } = k.cluster.issueClientCertificate(user);
    return { cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') };
  }

  const refusalOf = (options) =>
    k
      .drivers(options)()
      .then(
        () => 'opened',
        ({ message }) => message,
      );

  test.each<[string, (home: Home, token: string) => object]>([
    ['a token file', (home, token) => ({ tokenFile: home.write('token', `${token}\n`) })],
    ['an inline token', (_, token) => ({ token })],
    ["a plugin's token", (home, token) => (home.answer({ token }), home.plugin())],
  ])('%s is replaced while the driver runs', async (_, userWith) => {
    const [home, old] = [new Home(), await revocable()];
    const env = envOf(home, userWith(home, old.token));
    const h = await k.attach({ env, timing: { watchMs: 1000 } });
    await h.grant();
    envOf(home, userWith(home, k.cluster.sidecarToken));
    await old.revoke();
    expect(await h.line(await h.start('echo hello; exec sleep 600'))).toBe('hello');
    expect(h.warnings).toEqual([]);
  });

  test('a revoked token is reported without being shown, and the driver recovers', async () => {
    const [home, { token, revoke }] = [new Home(), await revocable()];
    const h = await k.attach({ env: envOf(home, { token }), timing: { watchMs: 1000 } });
    await revoke();
    const request = h.request();
    await expect.poll(() => h.warnings.join()).toContain('credentials were refused');
    envOf(home, { token: k.cluster.sidecarToken });
    await h.first('allocated', request);
    expect(JSON.stringify([h.warnings, h.events])).not.toContain(token);
  });

  test("a pod's service account is used, and its token is replaced", async () => {
    const [home, old] = [new Home(), await revocable()];
    home.write('token', old.token);
    home.write('ca.crt', readFileSync(k.cluster.caFile));
    home.write('namespace', 'herdwick');
    const { hostname, port } = new URL(k.cluster.url);
    const env = {
      HOME: home.dir,
      KUBERNETES_SERVICE_HOST: hostname,
      KUBERNETES_SERVICE_PORT: port,
    };
    expect(findAccess(env, home.dir).namespace).toBe('herdwick');
    const client = clientOf(env);
    expect((await whoIs(client)).username).toBe(SIDECAR);
    home.write('token', k.cluster.sidecarToken);
    await old.revoke();
    expect(await client.call('GET', `${APPS}/pods`)).toMatchObject({ kind: 'PodList' });
  });

  test('a client certificate may be in files or inline, and needs its own key', async () => {
    const [home, { cert, key }] = [new Home(), pairOf('ann')];
    home.write('pki/ann.crt', `\uFEFF${cert.replaceAll('\n', '\r\n')}`);
    home.write('pki/ann.key', key);
    const as = (user) => whoIs(clientOf(envOf(home, user)));
    const files = { 'client-certificate': 'pki/ann.crt', 'client-key': 'pki/ann.key' };
    const inline = { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
    for (const user of [files, inline]) expect((await as(user)).username).toBe('ann');
    const mixed = { ...inline, 'client-key-data': base64(pairOf('bob').key) };
    await expect(as(mixed)).rejects.toThrow('its key cannot be used: key values mismatch');
  });

  test("a plugin runs once for many calls, and gets the cluster but none of Herdwick's variables", async () => {
    const home = new Home();
    home.answer({ token: k.cluster.sidecarToken });
    const user = home.plugin(undefined, {
      provideClusterInfo: true,
      env: [{ name: 'A', value: 'own' }],
    });
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { tries: 3 } }];
    const inherited = { HERDWICK_WEBHOOK_SECRET: 'whsec', A: 'inherited', B: 'inherited' };
    const client = clientOf({ ...envOf(home, user, { extensions }), ...inherited });
    await Promise.all(Array.from({ length: 50 }, () => whoIs(client)));
    expect((await whoIs(client)).username).toBe(SIDECAR);
    expect(home.runs).toBe(1);

    const variables = home.read('variables');
    expect(variables).not.toContain('HERDWICK_');
    expect(variables.split('\n')).toEqual(expect.arrayContaining(['A=own', 'B=inherited']));
    const authority = base64(readFileSync(k.cluster.caFile));
    const cluster = {
      server: k.cluster.url,
      'certificate-authority-data': authority,
      config: { tries: 3 },
    };
    expect(JSON.parse(/^KUBERNETES_EXEC_INFO=(.*)$/m.exec(variables)[1])).toEqual({
      apiVersion: EXEC_VERSION,
      kind: 'ExecCredential',
      spec: { interactive: false, cluster },
    });
  });

  test("a plugin's certificate is replaced as it expires, though connections are kept", async () => {
    const home = new Home();
    const issue = (user) => {
      const { cert: clientCertificateData, key: clientKeyData } = pairOf(user);
      home.answer({
        token: '',
        clientCertificateData,
        clientKeyData,
        expirationTimestamp: new Date(),
      });
    };
    issue('ann');
    const client = clientOf(envOf(home, home.plugin()));
    expect((await whoIs(client)).username).toBe('ann');
    issue('bob');
    await expect.poll(async () => (await whoIs(client)).username).toBe('bob');
  });

  test('a plugin that fails, or is not installed, stops the start', async () => {
    const home = new Home();
    const failing = home.plugin('echo Log in first. >&2; exit 1');
    expect(await refusalOf({ env: envOf(home, failing) })).toBe(
      `Cannot use Kubernetes at ${k.cluster.url}: The kubeconfig's plugin ./plugin failed with code 1: Log in first.`,
    );
    const absent = home.plugin('', { command: 'absent-plugin', installHint: 'Ask\nAnn' });
    expect(await refusalOf({ env: envOf(home, absent) })).toContain('is not installed. Ask Ann.');
  });

  test('another user is impersonated', async () => {
    const home = new Home();
    const admin = findAccess({ HOME: home.dir, KUBECONFIG: k.cluster.kubeconfig }).user().token;
    const extra = { 'example.com/team': ['a', 'b'] };
    const user = { as: 'ann', 'as-uid': '7', 'as-groups': ['x', 'y'], 'as-user-extra': extra };
    expect(await whoIs(clientOf(envOf(home, { token: admin, ...user })))).toEqual({
      username: 'ann',
      uid: '7',
      groups: ['x', 'y', 'system:authenticated'],
      extra,
    });
  });

  test("the server's certificate is checked, unless the kubeconfig says not to", async () => {
    const home = new Home();
    const open = (cluster) =>
      refusalOf({ env: envOf(home, { token: k.cluster.sidecarToken }, cluster) });
    const wrong = home.write('wrong.crt', pairOf('ann').cert);
    expect(await open({ 'certificate-authority': wrong })).toMatch(/Cannot use .* certificate/);
    expect(await open({ 'certificate-authority': null })).toMatch(/Cannot use .* certificate/);
    expect(await open({ 'tls-server-name': 'other.invalid' })).toContain('other.invalid');
    expect(await open({ 'certificate-authority': null, 'insecure-skip-tls-verify': true })).toBe(
      'opened',
    );
  });

  test('missing rights and a wrong namespace name the fix', async () => {
    const [home, { cert, key }] = [new Home(), pairOf('ann')];
    const ann = { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
    const fix = 'Check --namespace, and give the sidecar the rights in infra/kubernetes/rbac.yaml.';
    expect(await refusalOf({ env: envOf(home, ann) })).toMatch(
      RegExp(`"ann" cannot list .*${fix}`),
    );
    const env = envOf(home, { token: k.cluster.sidecarToken });
    expect(await refusalOf({ env, namespace: 'typo' })).toMatch(RegExp(`namespace "typo".*${fix}`));
  });
});
