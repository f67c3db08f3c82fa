import { formatDuration } from '../../spec/schema/units.ts';
import type { RoleSpec } from '../../spec/spec.ts';
import type { Draft } from '../model/draft.ts';
import { DAEMON_START_MS, MAX_MESSAGE_CHARS } from '../model/limits.ts';
import { nameOf } from '../model/names.ts';
import type { Container, Failure, Instance, Tally } from '../model/records.ts';
import { gangWith } from '../queries/gang/members.ts';
import { isBlamed } from '../queries/strikes.ts';
import { giveUpOnAnswers } from './answers.ts';
import { backoffAfter, charge, fatalityOf } from './failures.ts';
import { onMemberEnded } from './gang.ts';
import { letGo } from './handouts.ts';
import { scheduleCheck } from './progress.ts';
import { remember } from './remember.ts';
import { failRoll, updateOf } from './roll-endings.ts';
import { chargeHost } from './strikes.ts';
import { count } from './tally.ts';

export interface Ending {
  cause: NonNullable<Container['cause']>;
  exitCode?: number;
  message?: string;
  logUrl?: string;
  /** By the RM's clock, like the start that it is compared with. */
  at?: number;
  /** Nobody has seen it end: its host has been unusable for too long. */
  lost?: boolean;
  killed?: boolean;
  leftProcesses?: boolean;
}

/** The exit codes of a process that SIGKILL or SIGTERM ended. */
const [SIGKILLED, SIGTERMED] = [137, 143];

const LEFT_PROCESSES = 'It left processes behind, which were stopped.';
const FOREGROUND =
  'If it starts a daemon, run that in the foreground: a container ends when its command does.';

interface Meaning {
  counter?: keyof Tally;
  againstRole?: true;
  againstHost?: true;
  /** The program had no part in it, so waiting would not help it. */
  blameless?: true;
  words: string;
}

type Kind = Ending['cause'] | 'success' | 'unlaunched' | 'with-gang';

const MEANINGS: Record<Kind, Meaning> = {
  success: { counter: 'completed', words: 'exited 0' },
  exited: { counter: 'failed', againstRole: true, againstHost: true, words: 'exited' },
  'start-failed': {
    counter: 'failed',
    againstRole: true,
    againstHost: true,
    words: 'failed to start',
  },
  'out-of-memory': { counter: 'failed', againstRole: true, words: 'ran out of memory' },
  'disk-failed': { counter: 'failed', againstHost: true, words: 'lost its disk' },
  preempted: { counter: 'preempted', blameless: true, words: 'was preempted' },
  'host-lost': { counter: 'lost', blameless: true, words: 'was lost' },
  'port-taken': { words: 'found a port taken' },
  released: { counter: 'completed', blameless: true, words: 'was released' },
  'with-gang': { counter: 'completed', blameless: true, words: 'followed its gang down' },
  // The user's program never ran, so its exit code can be neither a success nor a failure.
  unlaunched: { words: 'ended before its launch' },
};

/** Records that a live container has ended, and decides what becomes of its instance. */
export function endContainer(draft: Draft, container: Container, ending: Ending): void {
  const kind = kindOf(draft, container, ending);
  const ended = draft.patch('containers', container.id, {
    ...endingFields(draft, ending),
    logUrl: ending.logUrl ?? container.logUrl,
    cause: kind === 'released' ? kind : ending.cause,
    killed: outlastedGrace(draft, container, ending) || undefined,
    // Only the RM's own word answers a release.
    release: ending.lost ? container.release : undefined,
    ready: undefined,
    unreadyReason: undefined,
    restartAt: undefined,
    pace: undefined,
  });
  if (!container.instance) return;
  letGo(draft, ended);

  const instance = draft.must('instances', container.instance);
  const spec = draft.roleSpec(instance.role);
  const meaning = MEANINGS[kind];
  const [name, { role }, { host = '' }] = [nameOf(instance), instance, container];
  const short = isShortLived(container, ended, spec);
  // A crash often leaves children too, and there the crash is the news.
  const left = kind === 'success' && ending.leftProcesses;
  const daemonized = left && spec?.restart === 'always' && endedAtOnce(ended);
  const headline = [
    describe(ended, kind, container.release?.graceMs),
    left && LEFT_PROCESSES,
    daemonized && FOREGROUND,
  ]
    .filter(Boolean)
    .join(' ');
  const story = [headline, ended.logUrl && `See ${ended.logUrl}`, ended.message]
    .filter(Boolean)
    .join('\n');
  const failure: Failure | undefined = meaning.againstRole && {
    ...{ role, instance: name, short, story },
    host: meaning.againstHost && !wasSignalled(container, ending) ? host : undefined,
    lifeMs: Math.max(0, (ended.endedAt ?? 0) - (container.startedAt ?? Infinity)),
    blame: blameOf(draft, instance, container, meaning),
  };
  const finished = kind === 'success' && spec?.restart !== 'always';
  // A gang backs off as one, and is charged once it has stopped.
  const ganged = !finished && (gangWith(draft, role)?.phase ?? 'forming') !== 'forming';
  const next = spec && draft.active && !ganged ? fateOf(draft, instance, spec, kind, short) : {};

  const fatal = spec && failure && fatalityOf(draft, failure, spec);
  const backoff = next.backoffUntil && !fatal ? next.backoffUntil - draft.now : 0;
  const wait = backoff ? ` Backing off for ${formatDuration(backoff)}.` : '';
  const quiet = kind === 'success' || kind === 'released';
  const lastLine = quiet ? undefined : ended.message?.split('\n').at(-1);
  const tail = lastLine ? ` ${lastLine}` : '';
  draft.note('ended', `${headline}${wait}${tail}`, name);
  draft.patch('instances', name, {
    ...next,
    ...remember(
      draft,
      instance,
      { ...container, cause: ended.cause },
      { finished, failed: !!meaning.againstHost, short },
    ),
    container: undefined,
    vacatedIn: draft.version,
    units: finished ? (container.progress?.total ?? container.progress?.units) : undefined,
  });
  // The role's progress is summed at a check, and no more reports may come to ask for one.
  if (container.progress && draft.active) scheduleCheck(draft, role);

  giveUpOnAnswers(
    draft,
    container.id,
    kind === 'released' && !draft.active ? 'run-ended' : 'container-ended',
  );

  if (meaning.counter) count(draft, role, meaning.counter);
  if (ended.killed) count(draft, role, 'killed');
  if (meaning.counter === 'failed' || daemonized) draft.put('lastFailures', role, story);
  if (!spec) return;
  if (failure || (kind === 'success' && !finished && short)) {
    failRoll(draft, instance, container, `${headline}${tail}`);
  }
  if (kind === 'disk-failed') {
    chargeHost(
      draft,
      spec,
      { role, instance: name, host, short },
      'the RM reports that its disks have failed',
    );
  }
  if (ganged) {
    // The RM may report a host gone before its containers, which are by then being released.
    const gone = draft.get('hosts', host)?.usable === false;
    const taken = gone || ending.cause === 'preempted' || ending.cause === 'host-lost';
    onMemberEnded(draft, { role, headline, taken, short: short && !meaning.blameless, failure });
  } else if (failure) {
    charge(draft, failure);
  }
}

/** An RM that does not say is judged by the exit code and the time. With no grace, a kill is the order. */
function outlastedGrace(
  { now }: Draft,
  { release }: Container,
  { killed, exitCode }: Ending,
): boolean {
  if (!release?.graceMs) return false;
  return killed ?? (exitCode === SIGKILLED && now >= (release.signalAt ?? now) + release.graceMs);
}

/** A program that was serving until a signal ended it says nothing against its host. */
function wasSignalled({ ready }: Container, { exitCode }: Ending): boolean {
  return !!ready && (exitCode === SIGKILLED || exitCode === SIGTERMED);
}

function blameOf(
  draft: Draft,
  instance: Instance,
  container: Container,
  { againstHost }: Meaning,
): Failure['blame'] {
  if (updateOf(draft, instance, container)) return 'update';
  // An instance under `restart: never` must not run twice, whoever is to blame.
  if (!againstHost || draft.roleSpec(instance.role)?.restart === 'never') return undefined;
  return isBlamed(draft, instance.role, container.host ?? '') ? 'host' : undefined;
}

export function endingFields(draft: Draft, ending: Ending): Partial<Container> {
  return {
    state: ending.lost ? 'lost' : 'ended',
    endedIn: draft.version,
    endedAt: ending.at ?? draft.now,
    cause: ending.cause,
    exitCode: ending.exitCode,
    message: clip(ending.message),
    logUrl: ending.logUrl,
  };
}

/** Keeps the end of a long message, where a crash says what went wrong. */
export function clip(message: string | undefined): string | undefined {
  const text = message?.trim() || undefined;
  return text && text.length > MAX_MESSAGE_CHARS ? `…${text.slice(-MAX_MESSAGE_CHARS)}` : text;
}

function kindOf(draft: Draft, container: Container, { cause, exitCode, lost }: Ending): Kind {
  if (lost) return 'host-lost';
  const unwanted = !draft.get('instances', container.instance ?? '')?.wanted;
  if (container.release || unwanted) return 'released';
  if (cause === 'exited' && !container.launch) return 'unlaunched';
  if (cause === 'exited' && exitCode === 0) return 'success';
  const stopping = gangWith(draft, container.role ?? '')?.phase === 'stopping';
  return stopping && MEANINGS[cause].againstRole ? 'with-gang' : cause;
}

function isShortLived(live: Container, ended: Container, spec: RoleSpec | undefined): boolean {
  if (!live.started) return true;
  if (live.startedAt === undefined) return false;
  return (ended.endedAt ?? 0) - live.startedAt < (spec?.failures.shortLife ?? 0);
}

function endedAtOnce({ started, startedAt = -Infinity, endedAt = 0 }: Container): boolean {
  return !started || endedAt - startedAt < DAEMON_START_MS;
}

function describe(ended: Container, kind: Kind, graceMs = 0): string {
  const { instance, id, host, attempt, exitCode, killed } = ended;
  const { againstRole } = MEANINGS[kind];
  const words = killed
    ? `had to be killed at the end of its stop.grace of ${formatDuration(graceMs)}`
    : MEANINGS[kind].words;
  const code =
    (againstRole || kind === 'with-gang') && exitCode !== undefined ? ` with code ${exitCode}` : '';
  return `${instance} ${words}${code} on ${host} (attempt ${attempt}, ${id}).`;
}

/** Done, replaced at once, or replaced after a wait. */
function fateOf(
  draft: Draft,
  instance: Instance,
  spec: RoleSpec,
  kind: Kind,
  short: boolean,
): Partial<Instance> {
  const meaning = MEANINGS[kind];
  if (kind === 'success' && spec.restart !== 'always') return { done: 'succeeded' };
  if (meaning.againstRole && spec.restart === 'never') return {};
  if (!short) return { shortLives: undefined };
  if (meaning.blameless) return {};

  const shortLives = (instance.shortLives ?? 0) + 1;
  const wait = backoffAfter(spec, shortLives);
  return { shortLives, backoffUntil: wait ? draft.now + wait : undefined };
}
