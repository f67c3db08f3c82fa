// Attempts and decisions, newest first, a page at a time. Only the newest page is live.
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { HistoryKind } from '../protocol/history-kinds.ts';
import type { TimelineEntry, TimelinePage } from '../protocol/overview.ts';
import { useVersioned } from './live.ts';
import { Refused, Section, Story } from './parts.tsx';
import { linkTo } from './route.ts';
import { dayOf, now, timeOf } from './time.ts';
import type { View } from './view.ts';

const PAGE_ENTRIES = 50;

/** Every container goes through these, so in a large app they bury the rest. */
const ROUTINE: string[] = ['request', 'allocated', 'started', 'ready'] satisfies HistoryKind[];

/** Puts what is new before what was there, and keeps to one page. */
function merged(newer: TimelinePage, older?: TimelinePage): TimelinePage {
  if (!older || newer.next) return newer;
  const all = [...newer.timeline, ...older.timeline];
  const next = all.length > PAGE_ENTRIES ? all[PAGE_ENTRIES - 1]?.id : older.next;
  return { timeline: all.slice(0, PAGE_ENTRIES), version: newer.version, next };
}

export function Timeline({ api, status, instance }: View & { instance?: string }): VNode {
  const [routine, setRoutine] = useState(true);
  const [cursors, setCursors] = useState<string[]>([]);
  const before = cursors.at(-1);
  const live = useVersioned<TimelinePage>(
    [routine, before],
    status.version,
    async (last, signal) => {
      if (last && before) return last;
      const omit = routine ? undefined : ROUTINE.join();
      const query = { instance, omit, before, since: last?.version, limit: PAGE_ENTRIES };
      return merged(await api.get(`apps/${status.name}/timeline`, query, signal), last);
    },
  );
  const { timeline = [], next } = live.data ?? {};
  const list = useRef<HTMLOListElement>(null);
  useEffect(() => list.current?.scrollTo(0, 0), [before]);

  const toggle = (): void => {
    setRoutine(!routine);
    setCursors([]);
  };
  const tools = (
    <label class="check">
      <input type="checkbox" checked={routine} onChange={toggle} />
      Routine steps
    </label>
  );
  return (
    <Section title="Timeline" tools={tools}>
      <Refused live={live} />
      <ol ref={list} class="timeline" tabIndex={0} aria-label="Entries, newest first">
        {timeline.map((entry, at) => (
          <Entry key={entry.id} app={status.name} entry={entry} above={timeline[at - 1]} />
        ))}
      </ol>
      {live.data && timeline.length === 0 && (
        <p class="empty">{next ? 'Nothing in this stretch of history.' : 'Nothing is recorded.'}</p>
      )}
      {(before || next) && (
        <footer>
          <span class="muted">{before && (next ? 'Not live' : 'Nothing older is kept')}</span>
          {before && <button onClick={() => setCursors([])}>Newest</button>}
          <button disabled={!before} onClick={() => setCursors(cursors.slice(0, -1))}>
            Newer
          </button>
          <button
            disabled={!next}
            onClick={() => next && next !== before && setCursors([...cursors, next])}
          >
            Older
          </button>
        </footer>
      )}
    </Section>
  );
}

function Entry(props: { app: string; entry: TimelineEntry; above?: TimelineEntry }): VNode {
  const { app, above } = props;
  const { at, kind, text, instance, by } = props.entry;
  const day = dayOf(at);
  return (
    <li class={ROUTINE.includes(kind) ? 'routine' : undefined} data-kind={kind}>
      {day !== dayOf(above?.at ?? now()) && <h3>{day}</h3>}
      <time title={day}>{timeOf(at)}</time>
      {instance ? (
        <a class="kind" href={linkTo({ app, instance })} title={instance}>
          {kind}
        </a>
      ) : (
        <span class="kind">{kind}</span>
      )}
      <div>
        <Story text={text}>{by && <em> by {by}</em>}</Story>
      </div>
    </li>
  );
}
