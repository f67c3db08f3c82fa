// Cuts a pod's log into chunks. A kubelet has no byte offsets,
// so an offset here is a line's time, in microseconds.
import { fromWholeCharacter } from '../kit/utf8.ts';

export interface Line {
  micros: number;
  text: string;
}

const STAMP = /^([\d-]{10}T[\d:]{8})(?:\.(\d+))?(Z|[+-][\d:]{5}) /;

/**
 * Parses a log that has `timestamps`. Times never go back, though stdout and stderr are stamped
 * apart.
 */
export async function* stamped(lines: AsyncIterable<string>): AsyncGenerator<Line> {
  let micros = 0;
  for await (const line of lines) {
    const [stamp = '', seconds, fraction = '', zone] = STAMP.exec(line) ?? [];
    const time = Date.parse(`${seconds}${zone}`) * 1000 + +fraction.slice(0, 6).padEnd(6, '0');
    if (stamp) micros = Math.max(micros, time);
    yield { micros, text: line.slice(stamp.length) };
  }
}

/** Control characters grow up to sixfold as JSON, which is what must fit an answer. */
const sizeOf = (text: string): number => Buffer.byteLength(JSON.stringify(text)) - '""'.length;

function endOf(text: string, bytes: number): string {
  let end = text;
  for (let keep = bytes; sizeOf(end) > bytes; keep = Math.floor(keep * 0.8)) {
    end = keep > 0 ? fromWholeCharacter(Buffer.from(end).subarray(-keep)).toString() : '';
  }
  return end;
}

/** The last lines of a log, with the first of them cut if need be. */
export class Tail {
  readonly lines: Line[] = [];
  #size = 0;

  constructor(private readonly bytes: number) {}

  add(line: Line): void {
    this.lines.push(line);
    this.#size += sizeOf(line.text);
    while (this.#size > this.bytes) {
      const { micros, text } = this.lines.shift() ?? line;
      this.#size -= sizeOf(text);
      if (this.lines.length > 0) continue;
      this.lines.push({ micros, text: endOf(text, this.bytes) });
      this.#size = sizeOf(this.lines[0]?.text ?? '');
    }
  }
}

type Lines = AsyncIterable<Line> | Iterable<Line>;

interface Piece {
  text: string;
  offset: number;
  skipped?: number;
}

/** Returns the end of a log, and the offset from which to read on. */
export async function lastOf(lines: Lines, bytes: number): Promise<Piece> {
  const tail = new Tail(bytes);
  for await (const line of lines) tail.add(line);
  const offset = (tail.lines.at(-1)?.micros ?? -1) + 1;
  return { text: tail.lines.map(({ text }) => text).join(''), offset };
}

/**
 * Returns what fits of a log from an offset on. An offset cannot part lines of one time, so if they
 * alone are too long, their start is skipped.
 */
export async function firstFrom(lines: Lines, from: number, bytes: number): Promise<Piece> {
  const taken: Line[] = [];
  let size = 0;
  for await (const line of lines) {
    if (line.micros < from) continue;
    size += sizeOf(line.text);
    if (size > bytes && line.micros > (taken[0]?.micros ?? Infinity)) {
      while (taken.at(-1)?.micros === line.micros) taken.pop();
      break;
    }
    taken.push(line);
  }
  const all = taken.map(({ text }) => text).join('');
  const text = endOf(all, bytes);
  const skipped = Buffer.byteLength(all) - Buffer.byteLength(text);
  return { text, offset: (taken.at(-1)?.micros ?? from - 1) + 1, ...(skipped > 0 && { skipped }) };
}
