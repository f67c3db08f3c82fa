import {
  type LogChunk,
  type LogRead,
  type LogRequest,
  MAX_LOG_BYTES,
} from '../../protocol/logs.ts';
import type { Container } from './container.ts';
import { fromWholeCharacter, toWholeCharacter } from './utf8.ts';

export interface LogSource {
  read: LogRead;
  container: Container;
}

export async function readLogs(
  sources: LogSource[],
  { tailBytes, waitMs }: LogRequest,
  signal: AbortSignal,
): Promise<LogChunk[]> {
  let chunks = readChunks(sources, tailBytes);
  const hasNews = (): boolean => chunks.some((chunk) => chunk.text || chunk.skipped);
  if (hasNews() || waitMs <= 0 || signal.aborted) return chunks;

  // A tail that was empty must not move on with the output that comes during the wait.
  const pinned = sources.map(({ read, container }, i) => ({
    read: { ...read, offset: chunks[i]?.offset },
    container,
  }));
  let over = false;
  let wake = (): void => {};
  const changed = (): void => wake();
  const giveUp = (): void => {
    over = true;
    wake();
  };
  const timer = setTimeout(giveUp, waitMs);
  signal.addEventListener('abort', giveUp);
  for (const { container } of sources) container.readers.add(changed);
  try {
    while (!over && !hasNews()) {
      await new Promise<void>((resolve) => (wake = resolve));
      chunks = readChunks(pinned, tailBytes);
    }
    return chunks;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', giveUp);
    for (const { container } of sources) container.readers.delete(changed);
  }
}

/** The streams with least to say go first, and leave the rest of their share to the others. */
function readChunks(sources: LogSource[], tailBytes: number): LogChunk[] {
  const plans = sources.map(({ read, container }, index) => {
    const output = container.output(read.stream);
    const extent = output.extent();
    const { offset } = read;
    // An offset past the end means that the container itself emptied the file.
    const wanted = offset === undefined ? extent.end - tailBytes : offset > extent.end ? 0 : offset;
    const from = Math.min(extent.end, Math.max(extent.start, wanted));
    return { index, read, container, output, extent, from, bytes: extent.end - from };
  });
  plans.sort((a, b) => a.bytes - b.bytes);

  const chunks: LogChunk[] = [];
  let budget = MAX_LOG_BYTES;
  plans.forEach(({ index, read, container, output, extent, from }, done) => {
    const share = Math.floor(budget / (plans.length - done));
    const raw = output.read(extent, from, share);
    let bytes = from === read.offset ? raw : fromWholeCharacter(raw);
    const first = from + raw.length - bytes.length;
    const isLast = container.record.ending && from + raw.length === extent.end;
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
