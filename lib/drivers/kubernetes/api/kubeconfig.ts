// Where the API server is and how to log in, found as kubectl finds it.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { LineCounter, parseDocument } from 'yaml';
import { z } from 'zod';

export type Env = Record<string, string | undefined>;

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** kubectl writes `null` and `""` for what is not set. */
const unset = <T extends z.ZodType>(type: T): z.ZodType<z.output<T> | undefined> =>
  z.preprocess((value) => (value === null || value === '' ? undefined : value), type.optional());
const text = unset(z.coerce.string());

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
  args: unset(z.array(z.coerce.string())),
  env: unset(z.array(z.object({ name: z.string(), value: text }))),
  apiVersion: z.string(),
  installHint: text,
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
  exec: unset(Plugin),
  'auth-provider': unset(z.unknown()),
  password: text,
});

const Context = z.object({ cluster: text, user: text, namespace: text });

/** An entry is checked only if it is used. */
const entries = unset(z.array(z.looseObject({ name: text })));
const File = z.object({
  'current-context': text,
  clusters: entries,
  users: entries,
  contexts: entries,
});

/** With the folder that its paths are relative to. */
type Located<T> = T & { dir: string };
export type Cluster = Located<z.infer<typeof Cluster>>;
export type User = Located<z.infer<typeof User>>;

export interface Access {
  server: URL;
  cluster: Cluster;
  namespace?: string;
  /** Reads the same user's entry afresh, as its credentials may have been replaced. */
  user(): User;
}

/** Throws, with what to mend, if there is nothing of use. */
export function findAccess(env: Env, serviceAccount = SERVICE_ACCOUNT): Access {
  const listed = env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const wanted = listed.length > 0 ? listed : [join(env.HOME ?? homedir(), '.kube', 'config')];
  const paths = wanted.filter((path) => existsSync(path));
  if (paths.length > 0) return fromFiles(paths);
  if (listed.length > 0) throw new Error(`KUBECONFIG names no file that exists: ${env.KUBECONFIG}`);
  if (env.KUBERNETES_SERVICE_HOST) return inCluster(env, serviceAccount);
  throw new Error(`Set KUBECONFIG: there is no ${wanted[0]}, and this is not a pod.`);
}

/** A certificate or a key, which an entry holds or names. */
export function pemOf<K extends string>(
  entry: Located<Partial<Record<NoInfer<K | `${K}-data`>, string>>>,
  key: K,
): Buffer | undefined {
  const [data, path]: (string | undefined)[] = [entry[`${key}-data`], entry[key]];
  if (data) return Buffer.from(data, 'base64');
  return path ? readFileSync(resolve(entry.dir, path)) : undefined;
}

function inCluster(env: Env, dir: string): Access {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = env;
  if (!existsSync(join(dir, 'token'))) {
    throw new Error("This pod has no service account's token. Set automountServiceAccountToken.");
  }
  return {
    server: new URL(`https://${host.includes(':') ? `[${host}]` : host}:${port}`),
    cluster: { ...Cluster.parse({ 'certificate-authority': 'ca.crt' }), dir },
    namespace: readFileSync(join(dir, 'namespace'), 'utf8').trim(),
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
  const { server = '' } = cluster;
  const url = server.includes('://') ? server : `https://${server}`;
  if (!URL.canParse(url) || !/^https?:/.test(url)) {
    throw new Error(`The kubeconfig's cluster ${context.cluster} needs a server, as an https URL.`);
  }
  if (cluster['proxy-url']) {
    throw new Error("The kubeconfig's proxy-url is not supported. Point it at `kubectl proxy`.");
  }
  const user = (): User =>
    context.user ? find(paths, 'user', context.user, User) : { ...User.parse({}), dir: '' };
  const { 'auth-provider': provider, password } = user();
  if (provider || password) {
    throw new Error(
      `The kubeconfig's user ${context.user} logs in by ${provider ? 'auth-provider' : 'password'}, which is not supported. Use a token, a certificate or an exec plugin.`,
    );
  }
  return { server: new URL(url), cluster, namespace: context.namespace, user };
}

/** The first file that has the entry wins. */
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
    return { ...found, dir: dirname(resolve(path)) };
  }
  throw new Error(`${paths.join(' and ')}: there is no ${kind} named "${name ?? ''}".`);
}

function read(path: string): z.infer<typeof File> {
  const lineCounter = new LineCounter();
  const source = new TextDecoder().decode(readFileSync(path));
  const document = parseDocument(source, { lineCounter, uniqueKeys: false, merge: true });
  const [error] = document.errors;
  // The library's message would quote the line, which may hold a token.
  if (error) throw new Error(`${path} is not YAML in UTF-8, at line ${error.linePos?.[0].line}.`);
  return checked(File, document.toJS() ?? {}, path);
}

function checked<T>(shape: z.ZodType<T>, value: unknown, where: string): T {
  const result = shape.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new Error(`${where}: ${issue?.path.join('.') || 'not a kubeconfig'}: ${issue?.message}.`);
}
