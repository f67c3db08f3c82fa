import type { RoleSpec } from '../spec/spec.ts';
import { formatDuration } from '../spec/units.ts';
import { giveUpOnAnswers } from './answers.ts';
import { chargeHost } from './blacklist.ts';
import type { Draft } from './draft.ts';
import { backoffAfter, charge, fatalityOf } from './failures.ts';
import { onMemberEnded } from './gang/generations.ts';
import { gangWith } from './gang/members.ts';
import { MAX_MESSAGE_CHARS } from './limits.ts';
import { nameOf, roleOnHost } from './names.ts';
import { addressOf } from './peers.ts';
import type { Container, Failure, Instance, Tally } from './records.ts';
import { currentDemand } from './requests.ts';
import { editionOf } from './roll-view.ts';
import { scheduleCheck } from './slow/progress.ts';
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
}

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
    // Only the RM's own word answers a release.
    release: ending.lost ? container.release : undefined,
    ready: undefined,
    restartAt: undefined,
    pace: undefined,
  });
  if (!container.instance) return;

  const instance = draft.must('instances', container.instance);
  const spec = draft.roleSpec(instance.role);
  const meaning = MEANINGS[kind];
  const [name, { role }, { host = '' }] = [nameOf(instance), instance, container];
  const short = isShortLived(container, ended, spec);
  const headline = describe(ended, kind);
  const story = [headline, ended.logUrl && `See ${ended.logUrl}`, ended.message]
    .filter(Boolean)
    .join('\n');
  const failure: Failure | undefined = meaning.againstRole && {
    ...{ role, instance: name, short, story },
    host: meaning.againstHost && host,
  };
  const finished = kind === 'success' && spec?.restart !== 'always';
  // A gang backs off as one, and is charged once it has stopped.
  const ganged = !finished && (gangWith(draft, role)?.phase ?? 'forming') !== 'forming';
  const next = spec && draft.active && !ganged ? fateOf(draft, instance, spec, kind, short) : {};

  const fatal = spec && failure && fatalityOf(draft, role, spec);
  const backoff = next.backoffUntil && !fatal ? next.backoffUntil - draft.now : 0;
  const wait = backoff ? ` Backing off for ${formatDuration(backoff)}.` : '';
  const quiet = kind === 'success' || kind === 'released';
  const lastLine = quiet ? undefined : ended.message?.split('\n').at(-1);
  const tail = lastLine ? ` ${lastLine}` : '';
  draft.note('ended', `${headline}${wait}${tail}`, name);
  draft.patch('instances', name, {
    ...next,
    ...remember(draft, instance, container, kind, short),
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
  if (meaning.counter === 'failed') draft.put('lastFailures', role, story);
  if (!spec) return;
  if (failure || (kind === 'success' && !finished && short)) {
    failRoll(draft, container, `${headline}${tail}`);
  }
  if (meaning.againstHost && !failure) chargeHost(draft, role, spec, host);
  if (ganged) {
    // The RM may report a host gone before its containers, which are by then being released.
    const gone = draft.get('hosts', host)?.usable === false;
    const taken = gone || ending.cause === 'preempted' || ending.cause === 'host-lost';
    onMemberEnded(draft, { role, headline, taken, short: short && !meaning.blameless, failure });
  } else if (failure) {
    charge(draft, failure);
  }
}

function failRoll(draft: Draft, container: Container, failure: string): void {
  const { role: name = '', launch, shape } = container;
  const role = draft.must('roles', name);
  // A pod can fail before its launch, on an image that cannot be pulled.
  const updated = launch
    ? launch.template === editionOf(role)
    : shape === currentDemand(draft, name)?.shape;
  if (!role.roll || !updated) return;
  draft.patch('roles', name, { roll: { ...role.roll, failure: role.roll.failure ?? failure } });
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

function describe({ instance, id, host, attempt, exitCode }: Container, kind: Kind): string {
  const { words, againstRole } = MEANINGS[kind];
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

/** Where the instance, and its role, may have left data. */
function remember(
  draft: Draft,
  { role, moving }: Instance,
  container: Container,
  kind: Kind,
  short: boolean,
): Partial<Instance> {
  const { host = '', launch, ports = {} } = container;
  if (container.addressPending && !launch) return {};
  const lastAddress = Object.keys(ports).length > 0 ? addressOf(container) : undefined;
  if (!launch || kind === 'start-failed' || kind === 'port-taken' || moving) return { lastAddress };
  // The instance goes back even after an early crash, but its peers are not drawn to that host.
  if (!(short && MEANINGS[kind].againstHost)) {
    draft.put('hostUses', roleOnHost(role, host), { role, host, lastUsedAt: draft.now });
  }
  return { lastAddress, lastHost: host };
}
