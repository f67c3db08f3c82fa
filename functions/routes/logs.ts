import { z } from 'zod';
import { LogPage, type LogEntry } from '../../lib/protocol/api.ts';
import { MAX_LOG_BYTES, Stream, type LogRead } from '../../lib/protocol/logs.ts';
import { logSources, type LogPosition } from '../../lib/state/views/log-sources.ts';
import { relayLogs } from '../../lib/store/log-relay.ts';
import { route, waitMs, wholeNumber } from '../route.ts';
import { readApp } from './views.ts';

/** The sidecar holds a request no longer than this, so that a replacement's output shows soon. */
const MAX_HOLD_MS = 2_000;

const CURSOR = /^\w+(~[\w-]+\.\d+\.\d+\.\d+)*$/;

/** The run, and then `~instance.attempt.stdout.stderr` for each instance. */
function formatCursor(run: string, positions: LogPosition[]): string {
  const parts = positions.map((p) => [p.instance, p.attempt, p.stdout, p.stderr].join('.'));
  return [run, ...parts].join('~');
}

function parseCursor(run: string, cursor: string): LogPosition[] {
  const [ofRun, ...parts] = cursor.split('~');
  return (ofRun === run ? parts : []).map((part) => {
    const [instance = '', attempt, stdout, stderr] = part.split('.');
    return { instance, attempt: Number(attempt), stdout: Number(stdout), stderr: Number(stderr) };
  });
}

export const logRoute = route({
  id: 'logs',
  method: 'get',
  path: '/v1/apps/{app}/logs',
  summary: 'Output, relayed by the sidecar: the tail, or with `after` what is new',
  query: z.object({
    instance: z.string().optional(),
    role: z.string().optional(),
    container: z.string().optional(),
    after: z.string().regex(CURSOR, 'is not a cursor of logs').optional(),
    tailBytes: wholeNumber.default(MAX_LOG_BYTES / 6).describe('Of each stream, without `after`'),
    waitMs,
  }),
  reply: LogPage,
  async handle({ c, store, app, query }) {
    const state = await readApp(store, app);
    const { run, cluster } = state.app;
    const positions = query.after === undefined ? undefined : parseCursor(run, query.after);
    const { sources, omitted } = logSources(state, query, positions);
    const { signal } = c.req.raw;
    const hold = Math.min(query.waitMs, MAX_HOLD_MS);

    const reads = sources.flatMap((source): LogRead[] =>
      Stream.options.map((stream) => ({
        container: source.container,
        stream,
        offset: source.from?.[stream],
      })),
    );
    // A source that a later attempt follows has no more output to wait for.
    const wanted = {
      app,
      run,
      reads,
      tailBytes: query.tailBytes,
      waitMs: sources.some((s) => s.superseded) ? 0 : hold,
    };
    if (reads.length === 0) await store.clock.sleep(hold, signal);
    const chunks = reads.length > 0 ? await relayLogs(store, cluster, wanted, signal) : [];

    const logs: LogEntry[] = [];
    const next = sources.map(({ instance, attempt, container, from, superseded }): LogPosition => {
      const position = { instance, attempt, stdout: 0, stderr: 0, ...from };
      const own = chunks.filter((chunk) => chunk.container === container);
      for (const { stream, text, offset, skipped } of own) {
        position[stream] = offset;
        if (text || skipped) logs.push({ instance, attempt, container, stream, text, skipped });
      }
      const drained = superseded && own.every(({ text }) => text === '');
      return drained ? { instance, attempt: attempt + 1, stdout: 0, stderr: 0 } : position;
    });
    return { logs, next: formatCursor(run, next), omitted };
  },
});
