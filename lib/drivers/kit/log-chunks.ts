// Shares out the room in one answer among the streams that were asked for.
import { type LogChunk, type LogRead, MAX_LOG_BYTES } from '../../protocol/logs.ts';
import { fromWholeCharacter, toWholeCharacter } from './utf8.ts';

/** The part of a stream that a reader has yet to see. */
export interface Unread {
  read: LogRead;
  from: number;
  end: number;
  /** Nothing will be written after `end`, so half a character there is not worth waiting for. */
  ended: boolean;
  /** At most this many bytes, starting at `from`. */
  take(bytes: number): Buffer;
}

/** Where a read would start if all of a stream of this length were at hand. */
export function wantedOffset({ offset }: LogRead, tailBytes: number, length: number): number {
  if (offset === undefined) return Math.min(length, Math.max(0, length - tailBytes));
  // An offset past the end means that the container itself emptied the file.
  return offset > length ? 0 : Math.max(0, offset);
}

/** Whether a chunk is worth ending a wait for. */
export function hasNews({ text, skipped }: LogChunk): boolean {
  return Boolean(text || skipped);
}

/**
 * Cuts a chunk from each stream, within MAX_LOG_BYTES in all. The streams with least to say go
 * first, and leave the rest of their share to the others.
 */
export function cutChunks(streams: Unread[]): LogChunk[] {
  const shortestFirst = streams
    .map((stream, index) => ({ ...stream, index }))
    .sort((a, b) => a.end - a.from - (b.end - b.from));

  const chunks: LogChunk[] = [];
  let budget = MAX_LOG_BYTES;
  shortestFirst.forEach(({ index, read, from, end, ended, take }, done) => {
    const share = Math.floor(budget / (streams.length - done));
    const raw = take(share);
    let bytes = from === read.offset ? raw : fromWholeCharacter(raw);
    const first = from + raw.length - bytes.length;
    const isLast = ended && from + raw.length === end;
    if (!isLast) bytes = toWholeCharacter(bytes);
    // Control characters and invalid bytes grow up to sixfold as JSON, which is what must fit.
    while (jsonBytes(bytes) > share)
      bytes = toWholeCharacter(bytes.subarray(0, bytes.length * 0.8));
    budget -= jsonBytes(bytes);

    const skipped = first - (read.offset ?? first);
    chunks[index] = {
      container: read.container,
      stream: read.stream,
      text: bytes.toString(),
      offset: first + bytes.length,
      ...(skipped > 0 && { skipped }),
    };
  });
  return chunks;
}

function jsonBytes(bytes: Buffer): number {
  return Buffer.byteLength(JSON.stringify(bytes.toString())) - '""'.length;
}
