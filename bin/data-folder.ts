// The data folder of a server or a sidecar: where it is, the small JSON records in it, and its
// locks.
import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { CliError, EXIT } from '../lib/cli/exit.ts';
import { replaceFile } from '../lib/store/backends/embedded/durable.ts';

const FORMAT = 1;

/** Returns the user's folder for Herdwick's state, by the XDG convention. */
export function stateHome(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'herdwick');
}

/** Returns the folder of `--data`, or else the path `byDefault` in the user's state folder. */
export function dataFolder(given: string | undefined, ...byDefault: string[]): string {
  return given ? resolve(given) : join(stateHome(), ...byDefault);
}

/** Returns the folder of apps' secrets. It is outside the data folder, which users may delete. */
export function secretsFolder(given: string | undefined): string {
  const config = process.env.XDG_CONFIG_HOME || join(homedir(), '.config');
  return resolve(given || process.env.HERDWICK_SECRETS_DIR || join(config, 'herdwick', 'secrets'));
}

/** Reads a record that `writeRecord` wrote. Returns undefined if there is no such file. */
export function readRecord<T>(path: string): T | undefined {
  let record: T & { format: number };
  try {
    record = JSON.parse(readFileSync(path, 'utf8'));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') return undefined;
    // A parser's message would quote the file, which may hold the token.
    throw new CliError(`Cannot read ${path}: ${code ?? 'it is damaged'}.`);
  }
  if (record?.format === FORMAT) return record;
  throw new CliError(`Cannot read ${path}: it was not written by this version of Herdwick.`);
}

/** Writes a JSON file that only the user can read. It is synced, and never seen half-written. */
export function writeRecord(path: string, record: object): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  replaceFile(path, JSON.stringify({ format: FORMAT, ...record }));
}

/** A folder has two locks, as a sidecar may share it with a server in another process. */
type Part = 'server' | 'driver';
export type Unlock = () => Promise<void>;

/**
 * Locks one part of a data folder for this process, and returns a function that unlocks it. Node
 * has no file lock, so this opens an empty LevelDB. Its lock is the operating system's, and `kill
 * -9` leaves none behind.
 */
export async function lock(dir: string, part: Part): Promise<Unlock> {
  const unlock = await tryLock(dir, part);
  if (unlock) return unlock;
  throw new CliError(
    `The data folder ${dir} is already in use by another herdwick process. Stop that one, or give another --data.`,
    EXIT.refused,
  );
}

/** Does as `lock`, but returns undefined if another process has the lock. */
export async function tryLock(dir: string, part: Part): Promise<Unlock | undefined> {
  const { ClassicLevel } = await import('classic-level');
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    const database = new ClassicLevel(join(dir, `${part}.lock`));
    await database.open().catch((error: Error) => {
      if (causeOf(error).code === 'LEVEL_LOCKED') throw error;
      // A power cut can damage the database. It holds no data, and is made anew if CURRENT is gone.
      rmSync(join(database.location, 'CURRENT'), { force: true });
      return database.open();
    });
    return () => database.close();
  } catch (error) {
    const { code, message } = causeOf(error);
    if (code === 'LEVEL_LOCKED') return undefined;
    throw new CliError(`Cannot use the data folder ${dir}: ${message}`, EXIT.usage);
  }
}

const causeOf = (error: unknown): NodeJS.ErrnoException =>
  ((error as Error).cause ?? error) as Error;
