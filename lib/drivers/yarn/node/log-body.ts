// Reads the answer of an NM's REST API for a log, which wraps the file's bytes in a text header and
// a trailer. The file may hold lines like those, so its end is found by counting and never by searching.

/** Which bytes of a file to get. The NM takes no offset, only a length from the end. */
export interface Span {
  lastBytes: number;
  /** Of those, the ones before this offset are dropped, unless the file is shorter than that. */
  from?: number;
  /** Of the rest, only so many are kept. */
  maxBytes?: number;
}

/** The bytes that were kept of a file. */
export interface Excerpt {
  /** The length of the whole file. */
  length: number;
  /** The offset of `bytes`. */
  start: number;
  bytes: Buffer;
}

const HEADER = /^LogLength:(\d{1,15})\nLogContents:\n/m;
const TRAILER = 'End of LogType:';
const MAX_FRAME_BYTES = 4096;

/** Hanging up costs the connection, and a complaint in the NM's log, so a short rest is read. */
const MAX_DRAIN_BYTES = 256 * 1024;

/** Reads a span out of an answer's body. Throws if the answer is cut short or is no log. */
export async function readExcerpt(body: AsyncIterable<Buffer>, span: Span): Promise<Excerpt> {
  let head = Buffer.alloc(0);
  let window: Window | undefined;
  for await (let data of body) {
    if (!window) {
      head = Buffer.concat([head, data]);
      const header = parseHeader(head);
      if (!header) continue;
      window = new Window(header.length, span);
      data = head.subarray(header.bytes);
    }
    if (!window.add(data)) break;
  }
  if (!window?.isFull) throw new Error("the NodeManager's answer was cut short");
  return window.excerpt();
}

function parseHeader(head: Buffer): { length: number; bytes: number } | undefined {
  const text = head.toString('latin1', 0, MAX_FRAME_BYTES);
  // Some releases write no header for an empty file.
  if (text.startsWith(TRAILER)) return { length: 0, bytes: 0 };
  const match = HEADER.exec(text);
  if (match) return { length: Number(match[1]), bytes: match.index + match[0].length };
  if (head.length >= MAX_FRAME_BYTES) throw new Error('the answer is not a log of a NodeManager');
  return undefined;
}

/** Keeps the wanted part of what follows the header. All positions are offsets in the file. */
class Window {
  readonly #start: number;
  readonly #end: number;
  readonly #kept: Buffer[] = [];
  #position: number;

  constructor(
    private readonly length: number,
    { lastBytes, from = 0, maxBytes = Infinity }: Span,
  ) {
    this.#position = Math.max(0, length - lastBytes);
    this.#start = Math.max(this.#position, from > length ? 0 : from);
    this.#end = Math.min(length, this.#start + maxBytes);
  }

  get isFull(): boolean {
    return this.#position >= this.#end;
  }

  /**
   * Takes the next bytes, and returns whether to read on. Aggregated copies of the log may follow
   * the trailer.
   */
  add(data: Buffer): boolean {
    const index = (offset: number): number => Math.max(0, offset - this.#position);
    const wanted = data.subarray(index(this.#start), index(this.#end));
    if (wanted.length > 0) this.#kept.push(wanted);
    this.#position += data.length;
    if (!this.isFull) return true;
    const left = this.length - this.#position;
    return left < MAX_DRAIN_BYTES && left > -MAX_FRAME_BYTES;
  }

  excerpt(): Excerpt {
    return { length: this.length, start: this.#start, bytes: Buffer.concat(this.#kept) };
  }
}
