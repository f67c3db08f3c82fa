// Reads containers' output from their files.
import type { LogChunk, LogRead, LogRequest } from '../../protocol/logs.ts';
import { cutChunks, type Unread, wantedOffset } from '../kit/log-chunks.ts';
import { pollLogs } from '../kit/log-poll.ts';
import type { Container } from './container.ts';
import type { Machine } from './machine.ts';

/** Answers a request for output, as soon as one of its containers has written any. */
export function readLogs(
  machine: Machine,
  request: LogRequest,
  signal: AbortSignal,
): Promise<LogChunk[]> {
  const found = request.reads.flatMap(({ container }) => machine.find(request, container) ?? []);
  const containers = new Map(found.map((container) => [container.id, container]));
  const unread = (read: LogRead): Unread | [] => {
    const container = containers.get(read.container);
    return container ? unreadOf(container, read, request.tailBytes) : [];
  };
  return pollLogs(machine.clock, request, signal, {
    read: (reads) => cutChunks(reads.flatMap(unread)),
    watch(changed) {
      for (const { readers } of found) readers.add(changed);
      return () => found.forEach(({ readers }) => readers.delete(changed));
    },
  });
}

function unreadOf(container: Container, read: LogRead, tailBytes: number): Unread {
  const output = container.output(read.stream);
  const extent = output.extent();
  const { start, end } = extent;
  const from = Math.min(end, Math.max(start, wantedOffset(read, tailBytes, end)));
  const ended = container.record.ending !== undefined;
  return { read, from, end, ended, take: (bytes) => output.read(extent, from, bytes) };
}
