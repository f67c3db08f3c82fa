// One stream of a container. The processes append straight to a file, so they need no server to
// keep writing. When it passes the cap, its end moves to `<stream>.old` and it is emptied.
import * as fs from 'node:fs';
import { join } from 'node:path';
import type { Stream } from '../../protocol/logs.ts';
import { FORMAT, PRIVATE_FILE } from './record.ts';

/** The cap on each of the two files. Copying this much holds the event loop for a few milliseconds. */
export const OUTPUT_CAP_BYTES = 4 * 1024 * 1024;

/** The old file starts with a line of this length, which gives the offset of its first byte. */
const HEADER_BYTES = 64;

/** Room for what is written while the rest is being copied. */
const CATCH_UP_BYTES = 256 * 1024;

/** A writer that outruns this many copies loses what it wrote during the last. */
const COPY_ATTEMPTS = 3;

/** Offsets since the stream began: the old file holds start to split, and the live one the rest. */
interface Extent {
  start: number;
  split: number;
  end: number;
}

/** Reads a stream's two files as one, and keeps them within the cap. */
export class Output {
  readonly #live: string;
  readonly #old: string;

  constructor(folder: string, stream: Stream) {
    this.#live = join(folder, stream);
    this.#old = `${this.#live}.old`;
  }

  extent(): Extent {
    const oldBytes = sizeOf(this.#old) - HEADER_BYTES;
    const start = oldBytes > 0 ? startIn(readAt(this.#old, 0, HEADER_BYTES)) : 0;
    const split = start + Math.max(0, oldBytes);
    return { start, split, end: split + sizeOf(this.#live) };
  }

  read({ start, split, end }: Extent, from: number, limit: number): Buffer {
    const to = Math.min(end, from + limit);
    const liveFrom = Math.max(from, split);
    return Buffer.concat([
      readAt(this.#old, HEADER_BYTES + from - start, Math.min(to, split) - from),
      readAt(this.#live, liveFrom - split, to - liveFrom),
    ]);
  }

  tail(limit: number): Buffer {
    const extent = this.extent();
    return this.read(extent, Math.max(extent.start, extent.end - limit), limit);
  }

  enforceCap(): void {
    if (sizeOf(this.#live) <= OUTPUT_CAP_BYTES) return;
    const { split } = this.extent();
    const kept = Buffer.allocUnsafe(OUTPUT_CAP_BYTES + CATCH_UP_BYTES);
    const file = fs.openSync(this.#live, 'r+');
    let from = 0;
    let length = 0;
    try {
      for (let attempt = 1; attempt <= COPY_ATTEMPTS; attempt++) {
        from = Math.max(0, settledSize(file) - OUTPUT_CAP_BYTES);
        length = fs.readSync(file, kept, 0, OUTPUT_CAP_BYTES, from);
        if (settledSize(file) - from <= kept.length) break;
      }
      // A write between this read and the truncation is lost, so nothing else goes between them.
      length += fs.readSync(file, kept, length, CATCH_UP_BYTES, from + length);
      fs.ftruncateSync(file);
    } finally {
      fs.closeSync(file);
    }
    const header = JSON.stringify({ format: FORMAT, start: split + from });
    const bytes = [Buffer.from(`${header.padEnd(HEADER_BYTES - 1)}\n`), kept.subarray(0, length)];
    fs.writeFileSync(this.#old, Buffer.concat(bytes), { mode: PRIVATE_FILE });
  }
}

/**
 * Returns the file's size. Changing the mode first waits for a write in progress, which the
 * truncation would erase.
 */
function settledSize(file: number): number {
  fs.fchmodSync(file, PRIVATE_FILE);
  return fs.fstatSync(file).size;
}

function startIn(header: Buffer): number {
  return Number(/"start":(\d+)/.exec(header.toString())?.[1] ?? 0);
}

function sizeOf(path: string): number {
  return fs.statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

function readAt(path: string, position: number, length: number): Buffer {
  if (length <= 0) return Buffer.alloc(0);
  const file = fs.openSync(path, 'r');
  try {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, fs.readSync(file, bytes, 0, length, position));
  } finally {
    fs.closeSync(file);
  }
}
