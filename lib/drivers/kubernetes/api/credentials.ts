// What the sidecar logs in with. Tokens and certificates are replaced while it runs.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import { lastWords } from '../../ending-rules.ts';
import { type Access, type Env, pemOf, type User } from './kubeconfig.ts';

/** A kubelet replaces a token at four fifths of its life, which is at least ten minutes. */
const REREAD_MS = 60_000;
const PLUGIN_TIMEOUT_MS = 60_000;
/** So that none expires on its way to the server. */
const EXPIRY_MARGIN_MS = 10_000;

const PLUGIN_EXTENSION = 'client.authentication.k8s.io/exec';

export interface Login {
  token?: string;
  cert?: Buffer | string;
  key?: Buffer | string;
  headers?: Record<string, string | string[]>;
  staleAt: number;
}

const ExecCredential = z.object({
  status: z
    .object({
      token: z.string().optional(),
      clientCertificateData: z.string().optional(),
      clientKeyData: z.string().optional(),
      expirationTimestamp: z.coerce.date().nullish(),
    })
    .refine(({ token, clientKeyData }) => token ?? clientKeyData),
});

export class Credentials {
  #login?: Login;
  #loading?: Promise<Login>;

  constructor(
    private readonly access: Access,
    private readonly env: Env,
    private readonly closed: AbortSignal,
  ) {}

  async get(): Promise<Login> {
    if (this.#login && Date.now() < this.#login.staleAt) return this.#login;
    this.#loading ??= this.#load().finally(() => (this.#loading = undefined));
    return (this.#login = await this.#loading);
  }

  refused(login: Login): void {
    login.staleAt = 0;
  }

  async #load(): Promise<Login> {
    const user = this.access.user();
    const token = user.tokenFile ? readFileSync(resolve(user.dir, user.tokenFile)) : user.token;
    const login: Login = {
      token: token?.toString().trim(),
      cert: pemOf(user, 'client-certificate'),
      key: pemOf(user, 'client-key'),
      staleAt: Date.now() + REREAD_MS,
    };
    const headers = {
      ...(user.as && { 'impersonate-user': user.as }),
      ...(user['as-uid'] && { 'impersonate-uid': user['as-uid'] }),
      ...(user['as-groups'] && { 'impersonate-group': user['as-groups'] }),
    };
    const plugin = login.token || login.cert ? undefined : user.exec;
    return { ...(plugin ? await this.#fromPlugin(plugin, user.dir) : login), headers };
  }

  async #fromPlugin(plugin: NonNullable<User['exec']>, dir: string): Promise<Login> {
    const { command, args = [], installHint = '' } = plugin;
    const options = { env: this.#envOf(plugin), timeout: PLUGIN_TIMEOUT_MS, signal: this.closed };
    const path = command.includes('/') ? resolve(dir, command) : command;
    const running = promisify(execFile)(path, args, options);
    running.child.stdin?.end();
    // Node's own errors would show the arguments and the output, where credentials are.
    const { stdout } = await running.catch(({ code, stderr = '' }) => {
      const why =
        code === 'ENOENT'
          ? `is not installed. ${installHint}`
          : `failed: ${lastWords(Buffer.from(stderr)) ?? code ?? 'it gave no answer in time'}`;
      throw new Error(`The kubeconfig's plugin ${command} ${why}`);
    });
    try {
      const { status } = ExecCredential.parse(JSON.parse(stdout));
      const staleAt = (status.expirationTimestamp?.getTime() ?? Infinity) - EXPIRY_MARGIN_MS;
      const { token, clientCertificateData: cert, clientKeyData: key } = status;
      return { token, cert, key, staleAt };
    } catch {
      throw new Error(`The kubeconfig's plugin ${command} printed no ExecCredential.`);
    }
  }

  #envOf({ env = [], apiVersion, provideClusterInfo }: NonNullable<User['exec']>): Env {
    const { server, cluster } = this.access;
    const about = provideClusterInfo && {
      cluster: {
        server: server.href.replace(/\/$/, ''),
        'tls-server-name': cluster['tls-server-name'],
        'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
        'certificate-authority-data': pemOf(cluster, 'certificate-authority')?.toString('base64'),
        config: cluster.extensions?.find(({ name }) => name === PLUGIN_EXTENSION)?.extension,
      },
    };
    const info = { apiVersion, kind: 'ExecCredential', spec: { interactive: false, ...about } };
    const inherited = Object.entries(this.env).filter(([name]) => !name.startsWith('HERDWICK_'));
    return {
      ...Object.fromEntries([...inherited, ...env.map(({ name, value = '' }) => [name, value])]),
      KUBERNETES_EXEC_INFO: JSON.stringify(info),
    };
  }
}
