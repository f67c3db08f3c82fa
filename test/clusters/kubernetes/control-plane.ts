// etcd and Kubernetes' own servers, on one address and their usual ports.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { Authority, type KeyPair } from '../authority.ts';
import { Daemon } from '../daemon.ts';
import { waitFor } from '../wait.ts';
import { Api } from './api.ts';

const RAISED_LIMITS = ['--kube-api-qps=1000', '--kube-api-burst=2000'];

export interface ControlPlaneOptions {
  /** Without any, there is no controller manager. */
  controllers?: string[] | 'all';
  /** Lifts the limits that the scheduler and the controllers put on their own calls. */
  raisedLimits?: boolean;
  /** These come last, so they override. */
  flags?: { apiserver?: string[]; controllers?: string[] };
}

export class ControlPlane {
  readonly authority: Authority;
  readonly serving: KeyPair;
  readonly admin: Api;
  readonly kubeconfig: string;
  readonly hasControllers: boolean;
  readonly #ca: Buffer;
  readonly #daemons = new Map<string, Daemon>();
  readonly #apiServerFlags: string[];
  readonly #signingKey: string;
  #closed = false;

  constructor(
    private readonly bin: string,
    private readonly dir: string,
    readonly address: string,
    private readonly options: ControlPlaneOptions,
    private readonly signal?: AbortSignal,
  ) {
    const secrets = join(dir, 'pki');
    this.authority = new Authority(join(bin, 'openssl'), secrets);
    this.serving = this.authority.server(address);
    this.#ca = readFileSync(this.authority.root.certFile);
    this.hasControllers = Boolean(options.controllers?.length);

    const token = randomUUID();
    const tokens = join(secrets, 'tokens.csv');
    writeFileSync(tokens, `${token},admin,1,system:masters\n`);
    this.admin = new Api(`https://${address}:6443`, this.#ca, token);
    this.kubeconfig = this.writeKubeconfig('admin', token, 'default');

    this.#signingKey = join(secrets, 'service-accounts.key');
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    writeFileSync(this.#signingKey, privateKey.export({ type: 'sec1', format: 'pem' }));

    const toKubelets = this.authority.client('kube-apiserver');
    this.#apiServerFlags = [
      `--etcd-servers=http://${address}:2379`,
      `--advertise-address=${address}`,
      // The reconciler refuses a loopback address.
      '--endpoint-reconciler-type=none',
      `--token-auth-file=${tokens}`,
      `--client-ca-file=${this.authority.root.certFile}`,
      '--authorization-mode=RBAC',
      `--service-account-issuer=${this.admin.url}`,
      `--service-account-key-file=${this.#signingKey}`,
      `--service-account-signing-key-file=${this.#signingKey}`,
      '--service-cluster-ip-range=10.0.0.0/24',
      // It refuses pods until a controller has given their namespace an account.
      '--disable-admission-plugins=ServiceAccount',
      // This etcd is too old for it, and watches would end in errors.
      '--feature-gates=WatchList=false',
      '--kubelet-preferred-address-types=InternalIP',
      `--kubelet-client-certificate=${toKubelets.certFile}`,
      `--kubelet-client-key=${toKubelets.keyFile}`,
      ...(options.flags?.apiserver ?? []),
    ];
  }

  async start(): Promise<void> {
    const [clients, peers] = [2379, 2380].map((port) => `http://${this.address}:${port}`);
    this.#launch('etcd', [
      ...['--data-dir=data', '--unsafe-no-fsync', `--initial-cluster=default=${peers}`],
      ...[`--listen-client-urls=${clients}`, `--advertise-client-urls=${clients}`],
      ...[`--listen-peer-urls=${peers}`, `--initial-advertise-peer-urls=${peers}`],
    ]);
    await this.#startApiServer();
    await this.#answers(this.admin, '/api/v1/namespaces/default');

    const { controllers = [], raisedLimits, flags } = this.options;
    const common = [
      `--kubeconfig=${this.kubeconfig}`,
      '--leader-elect=false',
      ...(raisedLimits ? RAISED_LIMITS : []),
    ];
    await Promise.all([
      this.#serve('kube-scheduler', 10259, '/readyz', common),
      this.hasControllers &&
        this.#serve('kube-controller-manager', 10257, '/healthz', [
          ...common,
          `--controllers=${controllers === 'all' ? '*' : controllers.join(',')}`,
          `--service-account-private-key-file=${this.#signingKey}`,
          `--root-ca-file=${this.authority.root.certFile}`,
          // It would make the default folder, under /usr.
          '--flex-volume-plugin-dir=plugins',
          ...(flags?.controllers ?? []),
        ]),
    ]);
  }

  async restartApiServer(): Promise<void> {
    await this.#daemons.get('kube-apiserver')?.kill();
    this.admin.hangUp();
    await this.#startApiServer();
  }

  /** Gives its path. */
  writeKubeconfig(user: string, token: string, namespace: string): string {
    const file = join(this.dir, `${user}.kubeconfig`);
    const cluster = {
      server: this.admin.url,
      'certificate-authority-data': this.#ca.toString('base64'),
    };
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'test', cluster }],
      users: [{ name: user, user: { token } }],
      contexts: [{ name: 'test', context: { cluster: 'test', user, namespace } }],
      'current-context': 'test',
    };
    writeFileSync(file, stringify(config, { lineWidth: 0 }), { mode: 0o600 });
    return file;
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.admin.hangUp();
    await Promise.all([...this.#daemons.values()].map((daemon) => daemon.end()));
  }

  #startApiServer(): Promise<void> {
    return this.#serve('kube-apiserver', 6443, '/readyz', this.#apiServerFlags);
  }

  async #serve(name: string, port: number, readyPath: string, flags: string[]): Promise<void> {
    this.#launch(name, [
      `--bind-address=${this.address}`,
      `--secure-port=${port}`,
      `--tls-cert-file=${this.serving.certFile}`,
      `--tls-private-key-file=${this.serving.keyFile}`,
      ...flags,
    ]);
    const url = `https://${this.address}:${port}`;
    await this.#answers(
      url === this.admin.url ? this.admin : new Api(url, this.#ca, ''),
      readyPath,
    );
  }

  #launch(name: string, flags: string[]): void {
    if (this.#closed) throw new Error('The cluster is closed.');
    const daemon = this.#daemons.get(name) ?? new Daemon(name, join(this.dir, name));
    this.#daemons.set(name, daemon);
    // The user's variables could name a proxy, or set etcd's flags.
    daemon.start({ argv: [join(this.bin, name), ...flags], env: {} });
  }

  async #answers(server: Api, path: string): Promise<void> {
    const check = (): Promise<unknown> => {
      for (const daemon of this.#daemons.values()) daemon.assertRunning();
      return server.call('GET', path).catch(() => false);
    };
    const what = `${server.url}${path} (logs are under ${this.dir})`;
    await waitFor(what, check, { signal: this.signal, intervalMs: 100 });
  }
}
