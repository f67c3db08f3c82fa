// Reads containers' output from their NMs, which can neither wait for more nor start at an offset.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type LogChunk,
  type LogRead,
  type LogRequest,
  MAX_LOG_BYTES,
} from '../../../protocol/logs.ts';
import { cutChunks, hasNews, type Unread, wantedOffset } from '../../log-chunks.ts';
import type { NodeWeb, Whereabouts } from './web.ts';

/** Of the 4 s that the reader allows beyond its wait, the rest is for the way there and back. */
const ANSWER_WITHIN_MS = 2500;

/** Each stream is asked for again after this long, and less often if there are many. */
const POLL_MS = 200;
const POLL_MS_PER_STREAM = 10;

/** Enough for a reader that keeps up, and little to fetch again and again while nothing is new. */
const FIRST_GUESS_BYTES = 4096;

/** For what is written between two requests. It grows with what a miss shows to be too little. */
const SLACK_BYTES = 16 * 1024;
const MAX_TRIES = 4;

/** A follower of a faster writer would otherwise never get to the present, or the next attempt. */
const MAX_BEHIND_BYTES = 16 * 1024 * 1024;

export interface LogSource {
  read: LogRead;
  at: Whereabouts;
}

/** A stream whose NM does not answer gets an empty chunk, or none if its offset is unknown. */
export async function readLogs(
  web: NodeWeb,
  sources: LogSource[],
  { tailBytes, waitMs }: LogRequest,
  signal: AbortSignal,
): Promise<LogChunk[]> {
  const pollMs = Math.max(POLL_MS, sources.length * POLL_MS_PER_STREAM);
  const [reading, waiting] = [new AbortController(), new AbortController()];
  setMaxListeners(sources.length + 1, reading.signal, waiting.signal);
  const stopWaiting = (): void => waiting.abort();
  const stop = (): void => [waiting, reading].forEach((each) => each.abort());
  const timers = [setTimeout(stop, ANSWER_WITHIN_MS + Math.max(0, waitMs))];
  if (waitMs > 0) timers.push(setTimeout(stopWaiting, waitMs));
  else stopWaiting();
  signal.addEventListener('abort', stop);
  if (signal.aborted) stop();

  // Each stream has a loop of its own, so that a silent NM does not hide the news of the others.
  const follow = async ({ read, at }: LogSource): Promise<Unread | undefined> => {
    let { offset } = read;
    let unread = offset === undefined ? undefined : nothingAt(read, offset);
    for (;;) {
      const fetching = fetchUnread(web, at, { ...read, offset }, tailBytes, reading.signal);
      unread = await fetching.catch(() => unread);
      const [chunk] = unread && !waiting.signal.aborted ? cutChunks([unread]) : [];
      // A tail that was empty must not move on with the output that comes during the wait.
      offset = chunk?.offset;
      if (chunk && hasNews(chunk)) {
        stopWaiting();
        timers.push(setTimeout(stop, ANSWER_WITHIN_MS));
      }
      const again = await sleep(pollMs, true, { signal: waiting.signal }).catch(() => false);
      if (!again || web.closed) return unread;
    }
  };
  try {
    const streams = await Promise.all(sources.map(follow));
    return cutChunks(streams.filter((stream) => stream !== undefined));
  } finally {
    timers.forEach(clearTimeout);
    signal.removeEventListener('abort', stop);
  }
}

/** Asks for a tail, and then for longer ones until one reaches back to the read's offset. */
async function fetchUnread(
  web: NodeWeb,
  at: Whereabouts,
  read: LogRead,
  tailBytes: number,
  signal: AbortSignal,
): Promise<Unread> {
  const { offset } = read;
  let lastBytes = Math.min(offset === undefined ? tailBytes : FIRST_GUESS_BYTES, MAX_BEHIND_BYTES);
  let lastLength: number | undefined;
  for (let tries = 1; ; tries++) {
    const span = { lastBytes, from: offset, maxBytes: MAX_LOG_BYTES };
    const excerpt = await web.read(at, read.stream, span, signal);
    if (!excerpt) return nothingAt(read, offset ?? 0);
    const { length, start, bytes, ended } = excerpt;
    const wanted = wantedOffset(read, tailBytes, length);
    if (start <= wanted || lastBytes === MAX_BEHIND_BYTES) {
      const from = Math.max(start, wanted);
      const rest = bytes.subarray(from - start);
      return { read, from, end: length, ended, take: (count) => rest.subarray(0, count) };
    }
    const slack = SLACK_BYTES + 4 * Math.max(0, length - (lastLength ?? length));
    const enough = tries + 1 < MAX_TRIES ? length - wanted + slack : Infinity;
    lastBytes = Math.min(enough, MAX_BEHIND_BYTES);
    lastLength = length;
  }
}

function nothingAt(read: LogRead, offset: number): Unread {
  return { read, from: offset, end: offset, ended: false, take: () => Buffer.alloc(0) };
}
