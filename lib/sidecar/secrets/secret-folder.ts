// The operator's secrets, as files `<dir>/<app>/<name>`.
import { isUtf8 } from 'node:buffer';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';

/** Half of what Linux allows one variable. */
const MAX_SECRET_BYTES = 64 * 1024;

/** One step of a path, and none of the entries beginning `..` that Kubernetes keeps beside its links. */
const NAME = /^\w[\w.-]*$/;

/** The reader of the folder, which remembers each value so that it can be masked later. */
export class SecretFolder {
  /** By app, every value that was ever read: a container keeps the one that it was launched with. */
  readonly #seen = new Map<string, Set<string>>();
  /** By path, what each file held when it was last read. */
  readonly #latest = new Map<string, string>();

  constructor(private readonly dir: string) {}

  /** Throws an error that says what to do, and quotes nothing of the file. */
  read(app: string, name: string): string {
    if (!NAME.test(app) || !NAME.test(name)) throw new Error(`"${name}" cannot name a secret.`);
    const path = join(this.dir, app, name);
    // `command > file` empties the file until the command has its answer, and for good if it fails.
    const value = readValue(path, name) ?? this.#latest.get(path) ?? '';
    this.#latest.set(path, value);
    this.#seen.set(app, (this.#seen.get(app) ?? new Set<string>()).add(value));
    return value;
  }

  /** Returns a secret's value, or nothing if it cannot be read. */
  find(app: string, name: string): string | undefined {
    try {
      return this.read(app, name);
    } catch {
      return undefined;
    }
  }

  /** The values that the app's secrets have now, and those that this process has seen them have. */
  valuesOf(app: string): string[] {
    for (const name of this.#namesOf(app)) this.find(app, name);
    return [...(this.#seen.get(app) ?? [])];
  }

  #namesOf(app: string): string[] {
    try {
      return readdirSync(join(this.dir, app));
    } catch {
      return [];
    }
  }
}

/** Returns the value in a file, or nothing if the file has no bytes. */
function readValue(path: string, name: string): string | undefined {
  const unfit = (why: string): Error =>
    new Error(`The secret ${name} is of no use: ${path} ${why}.`);
  let bytes: Buffer | undefined;
  try {
    // To read a pipe would stop the whole sidecar.
    const stats = statSync(path);
    if (stats.isFile() && stats.size <= MAX_SECRET_BYTES) bytes = readFileSync(path);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code !== 'ENOENT') throw unfit(`cannot be read (${code})`);
    throw new Error(
      `The secret ${name} is missing. Put its value in ${path}, on the sidecar's machine.`,
    );
  }
  if (!bytes) throw unfit(`is not a file of at most ${MAX_SECRET_BYTES / 1024} KiB`);
  if (bytes.length === 0) return undefined;
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw unfit('is not text in UTF-8. Save it as that, or encode it, as with base64');
  }
  // Unlike `toString`, it drops the byte order mark that an editor may have added.
  return new TextDecoder().decode(bytes).replace(/\r?\n$/, '');
}
