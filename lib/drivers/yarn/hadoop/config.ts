// A Hadoop configuration folder, read by the rules of Hadoop's own clients.
import { existsSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { join, resolve } from 'node:path';
import { readSiteFile } from './site-file.ts';

const FILES = ['core-site.xml', 'yarn-site.xml'];

/** Hadoop's defaults for the keys that we read, or that site files often refer to. */
const DEFAULTS = {
  'hadoop.security.authentication': 'simple',
  'hadoop.rpc.protection': 'authentication',
  'yarn.http.policy': 'HTTP_ONLY',
  'yarn.resourcemanager.hostname': '0.0.0.0',
  'yarn.resourcemanager.address': '${yarn.resourcemanager.hostname}:8032',
  'yarn.resourcemanager.scheduler.address': '${yarn.resourcemanager.hostname}:8030',
  'yarn.resourcemanager.webapp.address': '${yarn.resourcemanager.hostname}:8088',
  'yarn.resourcemanager.webapp.https.address': '${yarn.resourcemanager.hostname}:8090',
};

/** Hadoop's own limit on replacements in one value, which is how it finds a cycle. */
const MAX_SUBSTITUTIONS = 20;
const INNERMOST_VARIABLE = /\$\{([^}$ ]+)\}/;

/** The settings of core-site.xml and yarn-site.xml, over Hadoop's defaults. */
export class HadoopConfig {
  constructor(
    /** Where the settings came from, for messages. */
    readonly dir: string,
    private readonly values: ReadonlyMap<string, string>,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  /**
   * Returns a value, trimmed and with `${…}` replaced. As in Hadoop, replacing stops at a name that
   * has no value.
   */
  get(key: string): string | undefined {
    let value = this.values.get(key);
    if (value === undefined) return undefined;
    for (let count = 0; count <= MAX_SUBSTITUTIONS; count++) {
      const [reference, name]: (string | undefined)[] = INNERMOST_VARIABLE.exec(value) ?? [];
      const found: string | undefined = name && this.#variable(name);
      if (!reference || found === undefined || found.includes(reference)) return value.trim();
      value = value.replace(reference, () => found);
    }
    throw this.invalid(key, 'has ${…} references that go in a circle');
  }

  /** Returns a flag. As in Hadoop, anything but true or false means the default. */
  getBoolean(key: string, fallback: boolean): boolean {
    const value = this.get(key)?.toLowerCase();
    return value === 'true' || value === 'false' ? value === 'true' : fallback;
  }

  getNumber(key: string, fallback: number): number {
    const value = this.get(key);
    if (!value) return fallback;
    if (Number.isFinite(Number(value))) return Number(value);
    throw this.invalid(key, `is "${value}", which is not a number`);
  }

  getList(key: string): string[] {
    const items = (this.get(key) ?? '').split(/[,\n]/);
    return items.map((item) => item.trim()).filter(Boolean);
  }

  /** Makes the error for a bad setting. `what` goes on from its name, as in "is not set". */
  invalid(key: string, what: string): Error {
    return new Error(`The Hadoop setting ${key} in ${this.dir} ${what}.`);
  }

  #variable(name: string): string | undefined {
    const [, variable, operator, fallback] = /^env\.(.+?)(?:(:?-)(.*))?$/.exec(name) ?? [];
    if (variable) {
      const value = Object.hasOwn(this.env, variable) ? this.env[variable] : undefined;
      return operator === ':-' ? value || fallback : (value ?? fallback);
    }
    // Java's system properties come before the files.
    if (name === 'user.name') return systemUser(this.env);
    if (name === 'user.home') return homedir();
    return this.values.get(name);
  }
}

/** Reads the configuration in `dir`, or without one where Hadoop's scripts look for it. */
export function readHadoopConfig(
  dir: string | undefined,
  env: NodeJS.ProcessEnv = process.env,
): HadoopConfig {
  const named =
    dir || env.HADOOP_CONF_DIR || (env.HADOOP_HOME && join(env.HADOOP_HOME, 'etc', 'hadoop'));
  const advice = "Set HADOOP_CONF_DIR to the folder that holds the cluster's yarn-site.xml.";
  if (!named) throw new Error(`There is no Hadoop configuration. ${advice}`);
  const folder = resolve(named);
  const files = FILES.map((name) => join(folder, name)).filter((file) => existsSync(file));
  if (files.length === 0) throw new Error(`Found no ${FILES.join(' or ')} in ${folder}. ${advice}`);

  const values = new Map(Object.entries(DEFAULTS));
  const finals = new Set<string>();
  for (const { name, value, final } of files.flatMap((file) => readSiteFile(file))) {
    if (value !== undefined && !finals.has(name)) values.set(name, value);
    if (final) finals.add(name);
  }
  return new HadoopConfig(folder, values, env);
}

/** Returns the name of the user that this process runs as. */
export function systemUser(env: NodeJS.ProcessEnv): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container may run under a uid that has no name.
    return env.USER;
  }
}
