// Finds where the API server is and how to log in, as kubectl does: from kubeconfig files, or else
// from the pod's service account. No error here may quote a file, which can hold secrets. The
// official client's `KubeConfig` is not used because its errors do, and it ignores `tokenFile`.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parseDocument, visit } from 'yaml';
import { z } from 'zod';

/** A process's environment variables. */
export type Env = Record<string, string | undefined>;

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;
/**
 * A KUBECONFIG that does not match may be the file's own text, as CI systems keep one in a
 * variable, so it is never shown.
 */
const LIKE_A_PATH = /^[^\n{]{0,200}$/;

/** Makes a setting optional. kubectl writes `null` and `""` for what is not set. */
const unset = <T extends z.ZodType>(type: T): z.ZodType<z.output<T> | undefined> =>
  z.preprocess((value) => (value === null || value === '' ? undefined : value), type.optional());
const word = z.preprocess((value) => (typeof value === 'boolean' ? `${value}` : value), z.string());
const text = unset(word);

const Cluster = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': unset(z.boolean()),
  'tls-server-name': text,
  'proxy-url': text,
  extensions: unset(z.array(z.object({ name: text, extension: z.unknown() }))),
});

const Plugin = z.object({
  command: z.string(),
  args: unset(z.array(word)),
  env: unset(z.array(z.object({ name: z.string(), value: text }))),
  apiVersion: z.string(),
  installHint: text,
  interactiveMode: text,
  provideClusterInfo: unset(z.boolean()),
});

const User = z.object({
  token: text,
  tokenFile: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  'as-uid': text,
  'as-groups': unset(z.array(z.string())),
  'as-user-extra': unset(z.record(z.string(), z.array(z.string()))),
  exec: unset(Plugin),
  'auth-provider': unset(z.unknown()),
  password: text,
});

const Context = z.object({ cluster: text, user: text, namespace: text });

/**
 * A list of named entries. Each is checked only when it is used, so a broken one harms no other.
 */
const entries = unset(z.array(z.looseObject({ name: text })));
const File = z.object({
  'current-context': text,
  clusters: entries,
  users: entries,
  contexts: entries,
});

/** An entry, with the folder that its relative paths start at. */
type Located<T> = T & { dir: string };
/** A kubeconfig's entry for a cluster. */
export type Cluster = Located<z.infer<typeof Cluster>>;
/** A kubeconfig's entry for a user. */
export type User = Located<z.infer<typeof User>>;

type PemKey = 'certificate-authority' | 'client-certificate' | 'client-key';

/** The API server to call, and the settings for logging in to it. */
export interface Access {
  server: URL;
  cluster: Cluster;
  namespace?: string;
  /** This process runs in a pod of that cluster. */
  inside?: boolean;
  /** Reads the same user's entry afresh, as its credentials may have been replaced. */
  user(): User;
}

/**
 * Looks in KUBECONFIG, then in ~/.kube/config, and then for a service account. If there is nothing
 * of use, it throws an error that says what to mend.
 */
export function findAccess(env: Env, serviceAccount = SERVICE_ACCOUNT): Access {
  const listed = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const wanted = listed.length > 0 ? listed : [join(env.HOME || homedir(), '.kube', 'config')];
  const paths = wanted.filter((path) => existsSync(path)).map((path) => resolve(path));
  if (paths.length > 0) return fromFiles(paths);
  if (listed.length > 0) {
    const shown = !listed.every((path) => LIKE_A_PATH.test(path))
      ? "it must hold a file's path, and not its text."
      : env.KUBECONFIG;
    throw new Error(`KUBECONFIG names no file that exists: ${shown}`);
  }
  if (env.KUBERNETES_SERVICE_HOST) return inCluster(env, serviceAccount);
  throw new Error(`Set KUBECONFIG: there is no ${wanted[0]}, and this is not a pod.`);
}

/** Returns the certificate or key that an entry holds or names, if it has one. */
export function pemOf(
  entry: Located<Partial<Record<PemKey | `${PemKey}-data`, string>>>,
  key: PemKey,
): Buffer | undefined {
  const [data, path] = [entry[`${key}-data`], entry[key]];
  const pem = data ? Buffer.from(data, 'base64') : path ? fileOf(entry, key, path) : undefined;
  // Node would pass over such an authority in silence, and blame the server.
  if (!pem || pem.includes('-----BEGIN ')) return pem;
  const wrong = data ? `${key}-data is not PEM in base64` : `${key} names a file that is not PEM`;
  throw new Error(`The kubeconfig's ${wrong}.`);
}

/**
 * Reads the file that the setting `key` names. The error leaves the path out, as people put the key
 * or the token itself in its place.
 */
export function fileOf({ dir }: { dir: string }, key: string, path: string): Buffer {
  try {
    return readFileSync(resolve(dir, path));
  } catch (error) {
    throw new Error(
      `The file that ${key} names cannot be read (${codeOf(error)}). A relative path starts at ${dir}.`,
    );
  }
}

function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}

function inCluster(env: Env, dir: string): Access {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = env;
  const namespace = join(dir, 'namespace');
  if (!existsSync(join(dir, 'token'))) {
    throw new Error("This pod has no service account's token. Set automountServiceAccountToken.");
  }
  return {
    server: new URL(`https://${host.includes(':') ? `[${host}]` : host}:${port}`),
    cluster: { ...Cluster.parse({ 'certificate-authority': 'ca.crt' }), dir },
    inside: true,
    // A volume that is projected by hand may lack it.
    namespace: existsSync(namespace) ? readFileSync(namespace, 'utf8').trim() : undefined,
    user: () => ({ ...User.parse({ tokenFile: 'token' }), dir }),
  };
}

function fromFiles(paths: string[]): Access {
  const current = paths.map((path) => read(path)['current-context']).find(Boolean);
  if (!current) {
    throw new Error(`${paths[0]} has no current-context. Run: kubectl config use-context NAME`);
  }
  const context = find(paths, 'context', current, Context);
  const cluster = find(paths, 'cluster', context.cluster, Cluster);
  const server = serverOf(cluster, context.cluster);
  // kubectl sends no credentials in the clear either.
  const exposed = server.protocol === 'http:' && !LOOPBACK.test(server.hostname);
  const user = (): User => {
    if (!context.user || exposed) return { ...User.parse({}), dir: '' };
    // Many tools give every cluster's entries the same names. If the file is now another cluster's,
    // its credentials must not be sent to this server.
    if (find(paths, 'cluster', context.cluster, Cluster).server !== cluster.server) {
      throw new Error(
        `The kubeconfig's cluster ${context.cluster} now has another server. Restart the sidecar.`,
      );
    }
    return supported(find(paths, 'user', context.user, User), context.user);
  };
  user();
  return { server, cluster, namespace: context.namespace, user };
}

function serverOf(cluster: Cluster, name = ''): URL {
  const refusal = (why: string): Error => new Error(`The kubeconfig's cluster ${name} ${why}`);
  const { server = '' } = cluster;
  const url = server.includes('://') ? server : `https://${server}`;
  if (!URL.canParse(url) || !/^https?:/i.test(url))
    throw refusal('needs a server, as an https URL.');
  if (cluster['proxy-url']) {
    throw refusal('has a proxy-url, which is not supported. Point its server at `kubectl proxy`.');
  }
  const authority = cluster['certificate-authority'] ?? cluster['certificate-authority-data'];
  if (authority && cluster['insecure-skip-tls-verify']) {
    throw refusal('has both a certificate-authority and insecure-skip-tls-verify. Remove one.');
  }
  return new URL(url);
}

function supported(user: User, name: string): User {
  const way =
    (user['auth-provider'] && 'auth-provider') ||
    (user.password && 'password') ||
    (user.exec?.interactiveMode === 'Always' && 'a plugin that needs a terminal');
  if (!way) return user;
  throw new Error(
    `The kubeconfig's user ${name} logs in by ${way}, which is not supported. Use a token, a certificate or an exec plugin that asks nothing.`,
  );
}

/** Returns the entry of that kind and name, from the first file that has one. */
function find<T extends object>(
  paths: string[],
  kind: 'context' | 'cluster' | 'user',
  name: string | undefined,
  shape: z.ZodType<T>,
): Located<T> {
  for (const path of paths) {
    const entry = read(path)[`${kind}s`]?.find((each) => each.name === name);
    if (!entry) continue;
    const found = checked(shape, entry[kind] ?? {}, `${path}, in the ${kind} ${name}`);
    return { ...found, dir: dirname(path) };
  }
  throw new Error(`${paths.join(' and ')}: there is no ${kind} named "${name ?? ''}".`);
}

/** Parses one file. The YAML library's own errors and warnings would quote it, tokens and all. */
function read(path: string): z.infer<typeof File> {
  const options = { uniqueKeys: false, merge: true, logLevel: 'silent' } as const;
  const document = parseDocument(textOf(path), options);
  const [error] = document.errors;
  if (error) throw new Error(`${path} is not YAML, at line ${error.linePos?.[0].line}.`);
  visit(document, {
    Pair: (_, { key }) => (String(key) === 'extension' ? visit.SKIP : undefined),
    Scalar(_, node) {
      // No setting is a number, and an account's id must keep its leading zero.
      if (typeof node.value === 'number') node.value = node.source;
    },
  });
  let value: unknown;
  try {
    value = document.toJS();
  } catch {
    throw new Error(`${path} is not YAML: an alias (*) or a merge (<<) in it cannot be resolved.`);
  }
  return checked(File, value ?? {}, path);
}

function textOf(path: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw new Error(`The kubeconfig ${path} cannot be read (${codeOf(error)}).`);
  }
  if (bytes.includes(0)) throw new Error(`${path} is not in UTF-8. Save it as that.`);
  return new TextDecoder().decode(bytes);
}

function checked<T>(shape: z.ZodType<T>, value: unknown, where: string): T {
  const result = shape.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new Error(`${where}: ${issue?.path.join('.') || 'not a kubeconfig'}: ${issue?.message}.`);
}
