// Words a container's ending for history, status and the run's diagnostics.
import { formatDuration } from '../../../spec/schema/units.ts';
import type { RoleSpec } from '../../../spec/spec.ts';
import { DAEMON_START_MS, MAX_MESSAGE_CHARS } from '../../model/limits.ts';
import type { Container } from '../../model/records.ts';
import { type Ending, type EndingKind, MEANINGS } from './kinds.ts';

const LEFT_PROCESSES = 'It left processes behind, which were stopped.';
const FOREGROUND =
  'If it starts a daemon, run that in the foreground: a container ends when its command does.';

/** The words in which an ending is told. */
export interface Story {
  /** What happened, to which instance and where. */
  headline: string;
  /** The last line of the RM's message, after a space. It is empty for an ending that is no news. */
  tail: string;
  /** The headline with the log's URL and the whole message, for status and diagnostics. */
  story: string;
  /** A service exited 0 at once and left processes, so its command probably started a daemon. */
  daemonized: boolean;
}

/** Words an ending, from the container's records before and after it. */
export function storyOf(
  live: Container,
  ended: Container,
  ending: Ending,
  kind: EndingKind,
  spec: RoleSpec | undefined,
): Story {
  // A crash often leaves children too, and there the crash is the news.
  const left = kind === 'success' && !!ending.leftProcesses;
  const daemonized = left && spec?.restart === 'always' && endedAtOnce(ended);
  const headline = [
    describe(ended, kind, live.release?.graceMs),
    left && LEFT_PROCESSES,
    daemonized && FOREGROUND,
  ]
    .filter(Boolean)
    .join(' ');
  const story = [headline, ended.logUrl && `See ${ended.logUrl}`, ended.message]
    .filter(Boolean)
    .join('\n');
  const quiet = kind === 'success' || kind === 'released';
  const lastLine = quiet ? undefined : ended.message?.split('\n').at(-1);
  return { headline, tail: lastLine ? ` ${lastLine}` : '', story, daemonized };
}

/** Keeps the end of a long message, where a crash says what went wrong. */
export function clip(message: string | undefined): string | undefined {
  const text = message?.trim() || undefined;
  return text && text.length > MAX_MESSAGE_CHARS ? `…${text.slice(-MAX_MESSAGE_CHARS)}` : text;
}

/**
 * Ends a story with a full stop, so that a sentence can follow the program's last line. A story that
 * ends in a URL gets none, as it would be copied with it.
 */
export function withFullStop(story = ''): string {
  return /([.!?]|:\/\/\S*)$/.test(story) ? story : `${story}.`;
}

function endedAtOnce({ started, startedAt = -Infinity, endedAt = 0 }: Container): boolean {
  return !started || endedAt - startedAt < DAEMON_START_MS;
}

function describe(ended: Container, kind: EndingKind, graceMs = 0): string {
  const { instance, id, host, attempt, exitCode, killed } = ended;
  const { againstRole } = MEANINGS[kind];
  const words = killed
    ? `had to be killed at the end of its stop.grace of ${formatDuration(graceMs)}`
    : MEANINGS[kind].words;
  const code =
    (againstRole || kind === 'with-gang') && exitCode !== undefined ? ` with code ${exitCode}` : '';
  return `${instance} ${words}${code} on ${host} (attempt ${attempt}, ${id}).`;
}
