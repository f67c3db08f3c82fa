import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { CliError, EXIT } from '../lib/cli/exit.ts';
import { replaceFile } from '../lib/store/backends/embedded/durable.ts';

const FORMAT = 1;

export function stateHome(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'herdwick');
}

export function dataFolder(given: string | undefined, ...byDefault: string[]): string {
  return given ? resolve(given) : join(stateHome(), ...byDefault);
}

/** Apart from the data folder, which is Herdwick's to write and the user's to delete. */
export function secretsFolder(given: string | undefined): string {
  const config = process.env.XDG_CONFIG_HOME || join(homedir(), '.config');
  return resolve(given || process.env.HERDWICK_SECRETS_DIR || join(config, 'herdwick', 'secrets'));
}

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

/** Private to the user, never seen half-written, and synced. */
export function writeRecord(path: string, record: object): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  replaceFile(path, JSON.stringify({ format: FORMAT, ...record }));
}

type Part = 'server' | 'driver';
export type Unlock = () => Promise<void>;

/**
 * Takes one part of a data folder for this process, and returns the way to give it back. Node has
 * no file lock of its own. LevelDB's is the operating system's, so `kill -9` leaves none behind.
 */
export async function lock(dir: string, part: Part): Promise<Unlock> {
  const unlock = await tryLock(dir, part);
  if (unlock) return unlock;
  throw new CliError(
    `The data folder ${dir} is already in use by another herdwick process. Stop that one, or give another --data.`,
    EXIT.refused,
  );
}

/** Nothing if another process has it. */
export async function tryLock(dir: string, part: Part): Promise<Unlock | undefined> {
  const { ClassicLevel } = await import('classic-level');
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    const database = new ClassicLevel(join(dir, `${part}.lock`));
    await database.open().catch((error: Error) => {
      if (causeOf(error).code === 'LEVEL_LOCKED') throw error;
      // A power cut can damage it. It holds nothing, and without this file it is made anew.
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
