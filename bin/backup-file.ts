// Writes and reads backup files. A backup is JSON lines: a header, one line for each item, and the
// SHA-256 of all those lines. Items are copied as they are stored, and one that names no format has
// the header's `itemFormat`.
import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream, statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import { CliError, EXIT } from '../lib/cli/exit.ts';
import { renameDurably } from '../lib/store/backends/embedded/durable.ts';
import type { Backup } from '../lib/store/backup/restore.ts';
import type { Item } from '../lib/store/item.ts';
import { FORMAT as ITEM_FORMAT, isReadable } from '../lib/store/upgrades.ts';

const FORMAT = 1;
const MAGIC = '{"herdwick":"backup",';

/** An item has at most 400 KB, and JSON may write six bytes for one. */
const MAX_LINE_BYTES = 3 * 1024 * 1024;

const NEWLINE = 0x0a;

const Header = z.object({ format: z.number(), itemFormat: z.number() });
const Bytes = z.object({ base64: z.base64() }).transform((b) => Buffer.from(b.base64, 'base64'));
const Line = z.union([
  z.object({
    item: z
      .object({ pk: z.string().min(1), sk: z.string().min(1) })
      .catchall(z.union([z.string(), z.number(), Bytes])),
  }),
  z.object({ sha256: z.string() }),
]);

/**
 * Writes a backup that only the user can read. It replaces an earlier backup only once it is whole,
 * so a failure leaves that one intact. It never replaces any other kind of file.
 */
export async function writeBackup(
  path: string,
  items: AsyncIterable<Item>,
  signal?: AbortSignal,
): Promise<void> {
  const draft = `${path}.${process.pid}.new`;
  try {
    if (!(await mayReplace(path))) {
      throw new CliError(`${path} exists and is not a backup. Give another name.`, EXIT.refused);
    }
    const file = createWriteStream(draft, { flags: 'wx', mode: 0o600, flush: true });
    await pipeline(format(items), file, { signal }).catch(async (error: unknown) => {
      // The file may still be opening.
      if (!file.closed) await new Promise<void>((resolve) => file.once('close', resolve));
      await rm(draft, { force: true });
      throw error;
    });
    renameDurably(draft, path);
  } catch (error) {
    throw signal?.aborted ? signal.reason : fileError(error, `Cannot write ${path}`);
  }
}

async function mayReplace(path: string): Promise<boolean> {
  const stats = statSync(path, { throwIfNoEntry: false });
  return !stats || (stats.isFile() && (stats.size === 0 || (await beginsAsBackup(path))));
}

async function beginsAsBackup(path: string): Promise<boolean> {
  const start = await createReadStream(path, { end: MAGIC.length - 1 }).toArray();
  return Buffer.concat(start).toString() === MAGIC;
}

async function* format(items: AsyncIterable<Item>): AsyncGenerator<string> {
  const hash = createHash('sha256');
  const line = (value: object): string => {
    const text = `${JSON.stringify(value)}\n`;
    hash.update(text);
    return text;
  };
  yield line({ herdwick: 'backup', format: FORMAT, itemFormat: ITEM_FORMAT, at: new Date() });
  for await (const item of items) {
    const fields = Object.entries(item).flatMap(([name, value]) => {
      // The store reads a value of a type that it never writes as NaN.
      if (Number.isNaN(value)) throw new CliError(`An item in ${item.pk} is not Herdwick's.`);
      if (name === 'format' && value === ITEM_FORMAT) return [];
      const bytes = value instanceof Uint8Array;
      return [[name, bytes ? { base64: Buffer.from(value).toString('base64') } : value]];
    });
    yield line({ item: Object.fromEntries(fields) });
  }
  yield `${JSON.stringify({ sha256: hash.digest('hex') })}\n`;
}

/**
 * Reads a file to its end, showing each item to `see`, and throws unless it is a whole backup that
 * this version can restore. The result reads the file again, so that it is never all in memory.
 */
export async function checkBackup(path: string, see: (item: Item) => void): Promise<Backup> {
  const partitions = new Set<string>();
  let checksum = '';
  for await (const item of parse(path, (sum) => (checksum = sum))) {
    partitions.add(item.pk);
    see(item);
  }
  const items = (): AsyncIterable<Item> =>
    parse(path, (sum) => {
      if (sum !== checksum) throw new CliError(`${path} changed while it was being restored.`);
    });
  return { checksum, partitions, items };
}

/** Yields a backup's items, and gives `end` its checksum once that has been verified. */
async function* parse(path: string, end: (checksum: string) => void): AsyncGenerator<Item> {
  const refusal = (why: string): CliError =>
    new CliError(`Cannot restore ${path}: ${why}.`, EXIT.usage);
  const hash = createHash('sha256');
  let number = 0;
  let checksum: string | undefined;
  let itemFormat = ITEM_FORMAT;
  const unreadable = (): CliError =>
    refusal('it is in a format that this version does not read. Upgrade Herdwick');
  const labelled = (item: Item): Item => {
    const { format = itemFormat } = item;
    if (!isReadable(format)) throw unreadable();
    return { ...item, format };
  };
  const read = <T>(schema: z.ZodType<T>, line: Buffer): T => {
    try {
      return schema.parse(JSON.parse(line.toString()));
    } catch {
      // A parser's message would quote the line.
      throw refusal(`it is damaged, at line ${number}`);
    }
  };
  try {
    if (!statSync(path).isFile()) throw refusal('it is read twice, so it must be a plain file');
    if (!(await beginsAsBackup(path))) throw refusal('it is not a Herdwick backup');
    for await (const line of linesOf(path)) {
      number += 1;
      if (checksum) throw refusal('it is damaged: something follows its checksum');
      if (line.length > MAX_LINE_BYTES) throw refusal(`it is damaged, at line ${number}`);
      if (line.at(-1) !== NEWLINE) break;
      if (number === 1) {
        const header = read(Header, line);
        if (header.format !== FORMAT || !isReadable(header.itemFormat)) throw unreadable();
        itemFormat = header.itemFormat;
      } else {
        const entry = read(Line, line);
        if ('item' in entry) yield labelled(entry.item as Item);
        else if (entry.sha256 === hash.copy().digest('hex')) checksum = entry.sha256;
        else throw refusal('it is damaged: its checksum does not match');
      }
      hash.update(line);
    }
  } catch (error) {
    throw fileError(error, `Cannot read ${path}`);
  }
  if (!checksum) throw refusal('it is cut short');
  end(checksum);
}

/**
 * Yields a file's lines, each with its newline, except a last or overlong one. `readline` is not
 * used, as it would keep a line of any length in memory.
 */
async function* linesOf(path: string): AsyncGenerator<Buffer> {
  let rest = Buffer.alloc(0);
  for await (const chunk of createReadStream(path)) {
    rest = Buffer.concat([rest, chunk]);
    for (let end; (end = rest.indexOf(NEWLINE) + 1); rest = rest.subarray(end)) {
      yield rest.subarray(0, end);
    }
    if (rest.length > MAX_LINE_BYTES) break;
  }
  if (rest.length > 0) yield rest;
}

/** Turns a failed system call into a message for the user. Any other error is returned as it is. */
function fileError(error: unknown, what: string): unknown {
  const { syscall, message } = error as NodeJS.ErrnoException;
  return syscall ? new CliError(`${what}: ${message.split(',')[0]}.`, EXIT.usage) : error;
}
