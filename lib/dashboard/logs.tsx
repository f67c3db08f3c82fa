// Output, relayed by the sidecar. Each read costs the store writes, so none is made unasked.
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { pause, systemClock } from '../base/clock.ts';
import type { LogPage } from '../protocol/api.ts';
import { forEver, useLive } from './live.ts';
import { type Line, withOutput } from './log-lines.ts';
import { counted, plain, Refused, Section } from './parts.tsx';
import type { View } from './view.ts';

const LONG_POLL_MS = 2_000;
const REST_MS = 1_000;

interface Source {
  role?: string;
  instance?: string;
  container?: string;
}

interface Tail extends Omit<LogPage, 'logs'> {
  lines: Line[];
  /** The run had ended before this read, and it gave nothing. */
  over: boolean;
}

export function Logs({ instance, container, ...view }: View & Omit<Source, 'role'>): VNode {
  const [shown, setShown] = useState(!!instance);
  const [role, setRole] = useState('');
  const tools = (
    <>
      {shown && !instance && (
        <select aria-label="Role" value={role} onChange={(it) => setRole(it.currentTarget.value)}>
          <option value="">Every role</option>
          {Object.keys(view.status.roles).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
      <button aria-expanded={shown} onClick={() => setShown(!shown)}>
        {shown ? 'Hide logs' : 'Show logs'}
      </button>
    </>
  );
  return (
    <Section title="Logs" tools={tools}>
      {shown && <Output key={role} {...view} source={{ role, instance, container }} />}
    </Section>
  );
}

function Output({ api, status, source }: View & { source: Source }): VNode {
  const ended = useRef(false);
  ended.current = status.endedAt !== undefined;
  const live = useLive<Tail>(
    [],
    async (last, signal) => {
      const wasOver = ended.current;
      const query = { ...source, after: last?.next, waitMs: last && !wasOver ? LONG_POLL_MS : 0 };
      const { logs, ...page } = await api.get<LogPage>(`apps/${status.name}/logs`, query, signal);
      const lines = logs.length > 0 || !last ? withOutput(last?.lines ?? [], logs) : last.lines;
      return { ...page, lines, over: wasOver && logs.length === 0 };
    },
    ({ over }, signal) => (over ? forEver() : pause(systemClock, REST_MS, signal)),
  );
  const { lines = [], omitted = 0, unread = [] } = live.data ?? {};

  const box = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);
  useLayoutEffect(() => {
    if (atEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [lines]);
  const noteScroll = (event: Event): void => {
    const { scrollTop, clientHeight, scrollHeight } = event.currentTarget as HTMLElement;
    atEnd.current = scrollTop + clientHeight >= scrollHeight - 8;
  };

  return (
    <>
      <Refused live={live} />
      <div
        ref={box}
        class="output"
        role="log"
        aria-label="Output"
        aria-live="off"
        tabIndex={0}
        onScroll={noteScroll}
      >
        {lines.map(({ id, instance, attempt, stream, text }) => (
          <div key={id} class={stream}>
            <span>
              {source.instance ? 'attempt ' : `${instance}/`}
              {attempt}
              {stream === 'stderr' && ' err'}
            </span>
            {plain(text)}
          </div>
        ))}
        {lines.length === 0 && unread.length === 0 && (
          <p class="empty">{live.data ? 'No output.' : 'Asking the sidecar…'}</p>
        )}
      </div>
      {unread.map(({ instance, container, reason }) => (
        <p key={container} class="empty">
          {instance}: {plain(reason)}
        </p>
      ))}
      {omitted > 0 && (
        <p class="empty">
          This leaves out {counted(omitted, 'instance')}. Open one to read its own.
        </p>
      )}
    </>
  );
}
