// The token or certificate that the sidecar shows to the API server. It comes from the kubeconfig
// or from an exec plugin, and is fetched again as it ages, since both are replaced while we run.
import { execFile, type ExecFileException } from 'node:child_process';
import { resolve } from 'node:path';
import { createSecureContext } from 'node:tls';
import { promisify } from 'node:util';
import { z } from 'zod';
import type { Clock } from '../../../base/clock.ts';
import { lastWords } from '../../kit/ending-rules.ts';
import { type Access, type Env, fileOf, pemOf, type User } from './kubeconfig.ts';

/**
 * How often files are read again. A kubelet replaces a token at four fifths of its life, which is
 * at least ten minutes.
 */
const REREAD_MS = 60_000;
const PLUGIN_TIMEOUT_MS = 60_000;
/** A plugin's credential is replaced this early, so that none expires on its way to the server. */
const EXPIRY_MARGIN_MS = 10_000;
/** A plugin that fails, or gives what is about to expire, is not run again for every call. */
const REST_MS = 1000;
/**
 * A plugin's arguments are hidden in its errors. A shorter one is no secret, and is part of too
 * many words.
 */
const MIN_HIDDEN_CHARS = 4;
/** Matches PEM blocks, and words so long that they can only be tokens. */
const LIKE_A_SECRET = /-----BEGIN [^]*?(-----END .*|$)|[\w.+=-]{40,}/g;

const PLUGIN_EXTENSION = 'client.authentication.k8s.io/exec';

/** What a request needs in order to be let in. */
export interface Login {
  token?: string;
  cert?: Buffer | string;
  key?: Buffer | string;
  headers?: Record<string, string | string[]>;
  /** When to fetch another, by the clock's `elapsed`. */
  staleAt: number;
}

type Plugin = NonNullable<User['exec']>;

const given = z
  .string()
  .nullish()
  .transform((value) => value || undefined);
const ExecCredential = z.object({
  status: z
    .object({
      token: given,
      clientCertificateData: given,
      clientKeyData: given,
      expirationTimestamp: z.coerce.date().nullish(),
    })
    .refine(({ token, clientKeyData }) => token ?? clientKeyData),
});

/** Keeps the current login, and fetches one at a time however many calls wait for it. */
export class Credentials {
  #login?: Login;
  #loading?: Promise<Login>;
  #failure?: { error: unknown; until: number };

  constructor(
    private readonly access: Access,
    private readonly env: Env,
    private readonly closed: AbortSignal,
    private readonly clock: Clock,
  ) {}

  /** Returns the current login, after fetching a new one if it is stale. */
  async get(): Promise<Login> {
    if (this.#login && this.clock.elapsed() < this.#login.staleAt) return this.#login;
    return (this.#loading ??= this.#renew().finally(() => (this.#loading = undefined)));
  }

  /** Drops a login that the server has turned down, unless it has been replaced since. */
  refused(login: Login): void {
    if (login === this.#login) this.#login = undefined;
  }

  async #renew(): Promise<Login> {
    if (this.#failure && this.clock.elapsed() < this.#failure.until) throw this.#failure.error;
    try {
      return (this.#login = usable(await this.#load()));
    } catch (error) {
      const until = this.clock.elapsed() + REST_MS;
      // A file may be half written. What we have will do until the server refuses it.
      if (this.#login) return Object.assign(this.#login, { staleAt: until });
      this.#failure = { error, until };
      throw error;
    }
  }

  async #load(): Promise<Login> {
    const user = this.access.user();
    const login: Login = {
      token: tokenOf(user),
      cert: pemOf(user, 'client-certificate'),
      key: pemOf(user, 'client-key'),
      staleAt: this.clock.elapsed() + REREAD_MS,
    };
    const plugin = login.token || login.cert ? undefined : user.exec;
    const found = plugin ? await this.#fromPlugin(plugin, user.dir) : login;
    return { ...found, headers: impersonationOf(user) };
  }

  /**
   * Runs an exec plugin. Node's own errors are not passed on, as they show its arguments and
   * output.
   */
  async #fromPlugin(plugin: Plugin, dir: string): Promise<Login> {
    const { command, args = [] } = plugin;
    const path = command.includes('/') ? resolve(dir, command) : command;
    // Arguments may have been written into the command by mistake.
    const name = `The kubeconfig's plugin ${command.replace(/\s[^]*/, ' …')}`;
    const env = this.#envOf(plugin);
    const limits = { timeout: PLUGIN_TIMEOUT_MS, signal: this.closed };
    let stdout: string;
    try {
      const running = promisify(execFile)(path, args, { env, ...limits, killSignal: 'SIGKILL' });
      running.child.stdin?.end();
      ({ stdout } = await running);
    } catch (error) {
      throw new Error(`${name} ${failureOf(plugin, error as ExecFileException)}`.trim());
    }
    try {
      const { status } = ExecCredential.parse(JSON.parse(stdout));
      const expiry = status.expirationTimestamp?.getTime() ?? Infinity;
      const staleAt =
        this.clock.elapsed() + Math.max(expiry - EXPIRY_MARGIN_MS - this.clock.now(), REST_MS);
      const { token, clientCertificateData: cert, clientKeyData: key } = status;
      return { token: token?.trim(), cert, key, staleAt };
    } catch {
      throw new Error(`${name} printed no ExecCredential with a token or a key.`);
    }
  }

  #envOf({ env = [], apiVersion, provideClusterInfo }: Plugin): Env {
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

function tokenOf(user: User): string | undefined {
  if (!user.tokenFile) return user.token?.trim();
  const token = fileOf(user, 'tokenFile', user.tokenFile).toString().trim();
  // With no token the server would take us for anonymous, and the fault for missing rights.
  if (!token) throw new Error('The file that tokenFile names is empty.');
  return token;
}

function impersonationOf(user: User): Login['headers'] {
  const extras = Object.entries(user['as-user-extra'] ?? {});
  return {
    ...(user.as && { 'impersonate-user': user.as }),
    ...(user['as-uid'] && { 'impersonate-uid': user['as-uid'] }),
    ...(user['as-groups'] && { 'impersonate-group': user['as-groups'] }),
    ...Object.fromEntries(
      extras.map(([key, values]) => [`impersonate-extra-${encodeURIComponent(key)}`, values]),
    ),
  };
}

/**
 * Returns the login, or throws if it is malformed. Node would find that out only as it connects,
 * and name no cause that a user knows.
 */
function usable(login: Login): Login {
  const { token = '', cert, key } = login;
  if (/[^ -~]/.test(token)) throw new Error('The token is not one line of ASCII.');
  if (!cert !== !key) throw new Error('A client certificate and its key are needed together.');
  try {
    if (cert) createSecureContext({ cert, key });
  } catch (error) {
    const { reason = 'they are not PEM' } = error as { reason?: string };
    throw new Error(`The client certificate and its key cannot be used: ${reason}.`);
  }
  return login;
}

function failureOf(plugin: Plugin, error: ExecFileException): string {
  const { code, signal, killed, stderr = '' } = error;
  if (code === 'ENOENT') return `is not installed. ${plugin.installHint ?? ''}`;
  if (typeof code === 'string') return `could not be run (${code}).`;
  const how = killed ? 'gave no answer in time' : `failed with ${signal ?? `code ${code}`}`;
  const words = lastWords(Buffer.from(withoutSecrets(stderr, plugin)));
  return words ? `${how}: ${words}` : `${how}.`;
}

/**
 * Blanks a plugin's arguments and variables in its stderr, since a complaint often repeats them.
 */
function withoutSecrets(text: string, { args = [], env = [] }: Plugin): string {
  return [...args, ...env.map(({ value = '' }) => value)]
    .flatMap((each) => [each, each.slice(each.indexOf('=') + 1)])
    .filter(({ length }) => length >= MIN_HIDDEN_CHARS)
    .toSorted((a, b) => b.length - a.length)
    .reduce((rest, each) => rest.replaceAll(each, '…'), text)
    .replace(LIKE_A_SECRET, '…');
}
