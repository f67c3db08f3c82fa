// Kubeconfigs and logins. Nothing here connects to anything.
import { existsSync } from 'node:fs';
import { delimiter, join, relative } from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { systemClock } from '../../../lib/base/clock.ts';
import { Credentials } from '../../../lib/drivers/kubernetes/api/credentials.ts';
import { findAccess, pemOf } from '../../../lib/drivers/kubernetes/api/kubeconfig.ts';
import { isAlive } from '../../support/processes.ts';
import { base64, Home, kubeconfig } from './access.ts';

const SECRET = 'hunter2-hunter2';
const pem = (kind) => `-----BEGIN ${kind}-----\n${SECRET}\n-----END ${kind}-----\n`;
const [CERT, KEY] = [pem('CERTIFICATE'), pem('EC PRIVATE KEY')];

function credentialsOf(env, closed = new AbortController().signal) {
  return new Credentials(findAccess(env), env, closed, systemClock);
}

/** Gives a function that moves both clocks on. Timers stay real, for the plugins' sake. */
function stopClock() {
  vi.useFakeTimers({ toFake: ['Date', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  return (ms) => vi.advanceTimersByTime(ms);
}

/** Also checks that the secret is in no part of the error, and that nothing warns. */
async function refusalOf(env): Promise<string> {
  const warn = vi.spyOn(process, 'emitWarning');
  onTestFinished(() => warn.mockRestore());
  const error = await (async () => {
    pemOf(findAccess(env).cluster, 'certificate-authority');
    await credentialsOf(env).get();
  })().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Error);
  expect(inspect(error)).not.toContain(SECRET);
  expect(warn).not.toHaveBeenCalled();
  return error.message;
}

const written = (name, server, user) => `apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: ${base64(CERT)}
    server: ${server}
  name: ${name}
contexts:
- context:
    cluster: ${name}
    user: ${name}
  name: ${name}
current-context: ${name}
kind: Config
preferences: {}
users:
- name: ${name}
  user:${user}
`;

const PAIR = `
    client-certificate-data: ${base64(CERT)}
    client-key-data: ${base64(KEY)}`;
const EKS = `
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      args:
      - --region
      - eu-west-1
      - eks
      - get-token
      command: aws
      env:
      - name: AWS_PROFILE
        value: prod`;
const GKE = `
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      args: null
      command: gke-gcloud-auth-plugin
      env: null
      installHint: Install gke-gcloud-auth-plugin for use with kubectl by following
        the guide
      interactiveMode: IfAvailable
      provideClusterInfo: true`;

describe('a kubeconfig', () => {
  const pair = { 'client-key-data': base64(KEY) };
  const aws = { args: ['--region', 'eu-west-1', 'eks', 'get-token'], env: [{ value: 'prod' }] };
  test.each([
    ['kubectl', 'dev', 'https://dev.invalid:6443/k8s/c-1', '\n    token: abc', { token: 'abc' }],
    [
      'EKS',
      'arn:aws:eks:eu-west-1:012345678901:cluster/a',
      'https://A1.invalid',
      EKS,
      { exec: aws },
    ],
    [
      'GKE',
      'gke_shop_europe-west1_a',
      'https://192.0.2.1',
      GKE,
      { exec: { provideClusterInfo: true } },
    ],
    [
      'AKS',
      'shop',
      'https://a.invalid:443',
      `${PAIR}\n    token: 0123e4`,
      { ...pair, token: '0123e4' },
    ],
    ['kind', 'kind-kind', 'https://127.0.0.1:40123', PAIR, pair],
    ['k3s', 'default', 'https://[::1]:6443', PAIR, pair],
  ])('is read as %s writes it', (_, name, server, user, expected) => {
    const access = findAccess(new Home().env(written(name, server, user)));
    expect(access.server).toEqual(new URL(server));
    expect(access.namespace).toBeUndefined();
    expect(String(pemOf(access.cluster, 'certificate-authority'))).toBe(CERT);
    expect(access.user()).toMatchObject(expected);
  });

  const plain = written('dev', 'https://dev.invalid', '\n    token: abc');
  test.each([
    ['a BOM', `\uFEFF${plain}`],
    ['CRLF', plain.replaceAll('\n', '\r\n')],
    ['JSON', JSON.stringify(parse(plain), null, '\t')],
    ['document marks', `---\n${plain}---\n`],
    ['a repeated key', `current-context: old\n${plain}`],
    ['an anchor', `x: &login { token: abc }\n${plain.replace('token: abc', '<<: *login')}`],
    ['no scheme', plain.replace('https://', '')],
    ['a broken entry that is not used', `${plain}- name: other\n  user: { exec: 3 }\n`],
  ])('may have %s', async (_, text) => {
    const env = new Home().env(text);
    expect(findAccess(env).server.href).toBe('https://dev.invalid/');
    expect((await credentialsOf(env).get()).token).toBe('abc');
  });

  test('keeps unquoted numbers as they are written', () => {
    const text = written('1.10', 'https://dev.invalid', EKS.replace('prod', '012345678901'));
    const access = findAccess(new Home().env(text.replace('user: 1.10', '$&\n    namespace: 007')));
    expect([access.namespace, access.user().exec.env[0].value]).toEqual(['007', '012345678901']);
  });

  test('may be several files, of which the first wins, each with its own relative paths', async () => {
    const home = new Home();
    const { users, ...rest } = kubeconfig({ tokenFile: '../token' }, {}, { namespace: 'first' });
    home.write('token', '\uFEFFabc\r\n');
    const files = [
      join(home.dir, 'absent'),
      '',
      home.write('empty', ''),
      home.write('nulls', 'clusters: null\ncontexts: null\ncurrent-context: ""\nusers: null\n'),
      home.write('first', rest),
      relative('.', home.write('deep/users', { users })),
      home.write('last', kubeconfig({ token: 'last' }, { server: 'https://last.invalid' })),
    ];
    const env = { HOME: home.dir, KUBECONFIG: files.join(delimiter) };
    expect(findAccess(env)).toMatchObject({
      namespace: 'first',
      server: { host: 'cluster.invalid' },
    });
    expect((await credentialsOf(env).get()).token).toBe('abc');
  });

  test("is looked for in KUBECONFIG, then at home, and then the pod's account is used", () => {
    const home = new Home();
    const env = { HOME: home.dir, KUBECONFIG: '', KUBERNETES_SERVICE_HOST: 'fd00::1' };
    const host = (more = {}) => findAccess({ ...env, ...more }, home.dir).server.host;
    expect(() => host({ KUBERNETES_SERVICE_HOST: '' })).toThrow(/Set KUBECONFIG.*\.kube\/config/);
    expect(host).toThrow('automountServiceAccountToken');
    home.write('token', 'abc');
    expect(host({ KUBERNETES_SERVICE_PORT: '6443' })).toBe('[fd00::1]:6443');
    home.write('.kube/config', kubeconfig({}));
    expect(host()).toBe('cluster.invalid');
    expect(host(home.env(plain))).toBe('dev.invalid');
    expect(() => host({ KUBECONFIG: '~/absent' })).toThrow('no file that exists: ~/absent');
  });

  test.each([
    ['http://cluster.invalid', undefined],
    ['http://127.0.0.1.invalid', undefined],
    ['http://127.0.0.1:8001', 'abc'],
  ])('with the server %s gives the token %s', async (server, token) => {
    const env = new Home().env(kubeconfig({ token: 'abc' }, { server }));
    expect((await credentialsOf(env).get()).token).toBe(token);
  });
});

describe('a refusal names its cause, and no secret:', () => {
  const user = { token: SECRET };
  const good = stringify(kubeconfig(user));
  const exec = { apiVersion: 'v1', command: 'absent-plugin', args: [SECRET] };
  const certificate = { 'client-certificate-data': base64(CERT) };
  test.each<[string, string | object]>([
    ['is not YAML, at line', good.replace(SECRET, `"${SECRET}`)],
    ['an alias', good.replace(SECRET, `*${SECRET}`)],
    ['in the user me: token: ', good.replace(SECRET, `{{ ${SECRET} }}`)],
    ['not in UTF-8', Buffer.from(`\uFEFF${good}`, 'utf16le')],
    ['not a kubeconfig', SECRET],
    ['has no current-context', { ...kubeconfig(user), 'current-context': '' }],
    ['no context named "gone"', { ...kubeconfig(user), 'current-context': 'gone' }],
    ['no cluster named "main"', { ...kubeconfig(user), clusters: null }],
    ['no user named "gone"', kubeconfig(user, {}, { user: 'gone' })],
    ['needs a server', kubeconfig(user, { server: null })],
    ['needs a server', kubeconfig(user, { server: `ftp://me:${SECRET}@cluster.invalid` })],
    ['proxy-url', kubeconfig(user, { 'proxy-url': `http://me:${SECRET}@proxy.invalid` })],
    [
      'Remove one',
      kubeconfig(user, { 'certificate-authority': 'ca', 'insecure-skip-tls-verify': true }),
    ],
    [
      'certificate-authority names cannot be read (ENOENT)',
      kubeconfig(user, { 'certificate-authority': 'ca' }),
    ],
    ['names a file that is not PEM', kubeconfig(user, { 'certificate-authority': 'config' })],
    ['by auth-provider', kubeconfig({ 'auth-provider': { config: { 'id-token': SECRET } } })],
    ['by password', kubeconfig({ username: 'me', password: SECRET })],
    ['not one line', kubeconfig({ token: `${SECRET}\n${SECRET}` })],
    ['tokenFile names cannot be read', kubeconfig({ tokenFile: SECRET })],
    ['tokenFile names is empty', kubeconfig({ tokenFile: '/dev/null' })],
    ['client-key names cannot be read', kubeconfig({ ...certificate, 'client-key': KEY })],
    [
      'client-key-data is not PEM in base64',
      kubeconfig({ ...certificate, 'client-key-data': KEY }),
    ],
    ['needed together', kubeconfig(certificate)],
    ['its key cannot be used', kubeconfig({ ...certificate, 'client-key-data': base64(KEY) })],
    ['exec.args: ', kubeconfig({ exec: { ...exec, args: SECRET } })],
    ['exec.apiVersion: ', kubeconfig({ exec: { ...exec, apiVersion: undefined } })],
    ['needs a terminal', kubeconfig({ exec: { ...exec, interactiveMode: 'Always' } })],
    [
      'absent-plugin is not installed. Ask Ann.',
      kubeconfig({ exec: { ...exec, installHint: 'Ask Ann.' } }),
    ],
    [
      'absent-plugin … is not installed',
      kubeconfig({ exec: { ...exec, command: `absent-plugin ${SECRET}` } }),
    ],
    ['could not be run (EACCES)', kubeconfig({ exec: { ...exec, command: './config' } })],
    ['could not be run', kubeconfig({ exec: { ...exec, args: [`${SECRET}\0`] } })],
  ])('%s', async (cause, config) => {
    expect(await refusalOf(new Home().env(config))).toContain(cause);
  });

  test.each([
    ['YAML', good],
    ['JSON', JSON.stringify(kubeconfig(user))],
    ['base64', base64(good)],
  ])('a KUBECONFIG that holds %s', async (_, KUBECONFIG) => {
    expect(await refusalOf({ HOME: new Home().dir, KUBECONFIG })).toContain('and not its text');
  });

  test('a KUBECONFIG that names a folder', async () => {
    const { dir } = new Home();
    expect(await refusalOf({ HOME: dir, KUBECONFIG: dir })).toContain(
      `${dir} cannot be read (EISDIR)`,
    );
  });

  test.each([
    ['failed with code 2: bad flag …', 'echo "bad flag $1" >&2; exit 2'],
    ['failed with code 1: … and … are wrong', 'echo "${1#*=} and $PASSWORD are wrong" >&2; exit 1'],
    [
      'failed with code 1: got …',
      `echo got eyJhbGciOiJSUzI1NiJ9.${SECRET}-3.c2lnbmF0dXJl >&2; exit 1`,
    ],
    ['failed with code 1: …', `echo '${KEY}' >&2; exit 1`],
    ['failed with code 3.', `echo ${SECRET}; exit 3`],
    ['failed with SIGTERM.', 'kill $$'],
    ['printed no ExecCredential', `echo ${SECRET}`],
    ['printed no ExecCredential', `echo '{"status":{"token":""}}'`],
  ])('a plugin that %s', async (cause, script) => {
    const home = new Home();
    const fields = {
      args: [`--key=${SECRET}-1`],
      env: [{ name: 'PASSWORD', value: `${SECRET}-2` }],
    };
    expect(await refusalOf(home.env(kubeconfig(home.plugin(script, fields))))).toContain(cause);
  });
});

describe('a login', () => {
  test('is read again after a minute, or once it is refused', async () => {
    const [home, pass] = [new Home(), stopClock()];
    const credentials = credentialsOf(home.env(kubeconfig({ token: 'a' })));
    const first = await credentials.get();
    home.env(kubeconfig({ token: 'b' }));
    expect(await credentials.get()).toBe(first);
    pass(60_000);
    const second = await credentials.get();
    expect(second.token).toBe('b');
    home.env(kubeconfig({ token: 'c' }));
    credentials.refused(first);
    expect(await credentials.get()).toBe(second);
    credentials.refused(second);
    expect((await credentials.get()).token).toBe('c');
  });

  test.each([
    ['is half written', '', 'there is no cluster'],
    [
      'is for another server',
      kubeconfig({ token: 'b' }, { server: 'b.invalid' }),
      'another server',
    ],
  ])('is kept until it is refused, if its file %s', async (_, config, cause) => {
    const [home, pass] = [new Home(), stopClock()];
    const credentials = credentialsOf(home.env(kubeconfig({ token: 'a' })));
    const first = await credentials.get();
    home.env(config);
    pass(60_000);
    expect((await credentials.get()).token).toBe('a');
    credentials.refused(first);
    await expect(credentials.get()).rejects.toThrow(cause);
  });

  test('is renewed by its plugin shortly before it expires, and at most once a second', async () => {
    const [home, pass] = [new Home(), stopClock()];
    const credentials = credentialsOf(home.env(kubeconfig(home.plugin())));
    home.answer({
      token: 'a',
      clientKeyData: null,
      expirationTimestamp: new Date(Date.now() + 900_000),
    });
    const runs = [];
    for (const ms of [0, 880_000, 15_000, 0, 1000]) {
      pass(ms);
      await credentials.get();
      runs.push(home.runs);
    }
    expect(runs).toEqual([1, 1, 2, 2, 3]);
  });

  test('gives a plugin that fails a rest', async () => {
    const [home, pass] = [new Home(), stopClock()];
    const credentials = credentialsOf(home.env(kubeconfig(home.plugin())));
    for (let n = 0; n < 3; n++) await expect(credentials.get()).rejects.toThrow('failed');
    expect(home.runs).toBe(1);
    home.answer({ token: 'a' });
    pass(1000);
    expect((await credentials.get()).token).toBe('a');
  });

  test('runs no plugin if there is a token', async () => {
    const home = new Home();
    await credentialsOf(home.env(kubeconfig({ token: 'a', ...home.plugin() }))).get();
    expect(home.runs).toBe(0);
  });

  test('ends a hung plugin at the close', async () => {
    const [home, closing] = [new Home(), new AbortController()];
    onTestFinished(() => closing.abort());
    const user = home.plugin('echo $$ >new; mv new pid; exec sleep 600');
    const login = credentialsOf(home.env(kubeconfig(user)), closing.signal).get();
    await expect.poll(() => existsSync(join(home.dir, 'pid'))).toBe(true);
    closing.abort();
    await expect(login).rejects.toThrow();
    await expect.poll(() => isAlive(Number(home.read('pid')))).toBe(false);
  });
});
