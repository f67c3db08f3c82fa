import type { Clock } from '../../base/clock.ts';
import type { LogChunk, LogRead, LogRequest } from '../../protocol/logs.ts';
import { cutChunks, hasNews, wantedOffset } from '../kit/log-chunks.ts';
import type { Container } from './container.ts';

export interface LogSource {
  read: LogRead;
  container: Container;
}

export async function readLogs(
  clock: Clock,
  sources: LogSource[],
  { tailBytes, waitMs }: LogRequest,
  signal: AbortSignal,
): Promise<LogChunk[]> {
  let chunks = readChunks(sources, tailBytes);
  if (chunks.some(hasNews) || waitMs <= 0 || signal.aborted) return chunks;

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
  const cancelWait = clock.after(waitMs, giveUp);
  signal.addEventListener('abort', giveUp);
  for (const { container } of sources) container.readers.add(changed);
  try {
    while (!over && !chunks.some(hasNews)) {
      await new Promise<void>((resolve) => (wake = resolve));
      chunks = readChunks(pinned, tailBytes);
    }
    return chunks;
  } finally {
    cancelWait();
    signal.removeEventListener('abort', giveUp);
    for (const { container } of sources) container.readers.delete(changed);
  }
}

function readChunks(sources: LogSource[], tailBytes: number): LogChunk[] {
  return cutChunks(
    sources.map(({ read, container }) => {
      const output = container.output(read.stream);
      const extent = output.extent();
      const { start, end } = extent;
      const from = Math.min(end, Math.max(start, wantedOffset(read, tailBytes, end)));
      const ended = container.record.ending !== undefined;
      return { read, from, end, ended, take: (bytes) => output.read(extent, from, bytes) };
    }),
  );
}
