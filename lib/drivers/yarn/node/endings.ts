// Turns YARN's report of a container's end into ours.
import { within } from '../../../base/clock.ts';
import type { Cause, EventOf } from '../../../protocol/rm.ts';
import { lastWords, STDERR_TAIL_BYTES } from '../../kit/ending-rules.ts';
import type { ContainerStatus } from '../hadoop/records.ts';
import { exitCodeIn, killIn, launchFaultIn, stderrIn, yarnsWords } from './diagnostics.ts';
import { NOT_REACQUIRED, programsCode } from './exit-codes.ts';
import { hasProcesses, type Marks, marksOf, marksOnceEmpty, READ_WITHIN_MS } from './marks.ts';
import { refusalIn } from './start-refusals.ts';
import type { NodeWeb, Whereabouts } from './web.ts';

/** An exit status above this may be that of a signal. */
const SIGNALS_BASE = 128;
const KILLED = 137;

const UNSEEN_END = 'Its node has not seen its processes end, so they may still be running.';

const OOM_KILLED = "The kernel killed it, at its cgroup's limit of memory.";

interface Meaning {
  cause: Cause;
  /** What to say if YARN gives no words of its own. */
  words: string;
  /** Whether YARN also confirms our own release with this status. */
  mayBeOurs?: boolean;
  /** Whether the program may have had something to say, and its node can be asked. */
  hasStderr?: boolean;
}

const NEVER_RAN: Meaning = { cause: 'start-failed', words: 'The NodeManager could not start it.' };
const lost = (words: string): Meaning => ({ cause: 'host-lost', words, mayBeOurs: true });

/** YARN's own exit statuses, which are all negative. */
const MEANINGS: Record<number, Meaning> = {
  [-1]: NEVER_RAN,
  [-1000]: NEVER_RAN,
  [-100]: lost('YARN took it back, or lost its node.'),
  [-101]: { cause: 'disk-failed', words: "Its node's disks failed." },
  [-102]: { cause: 'preempted', words: 'The scheduler preempted it.' },
  [-103]: { cause: 'out-of-memory', words: 'It used too much virtual memory.', hasStderr: true },
  [-104]: { cause: 'out-of-memory', words: 'It used too much memory.', hasStderr: true },
  [-105]: { cause: 'exited', words: 'Its master stopped it.', mayBeOurs: true },
  [-106]: lost('The ResourceManager killed it.'),
  [-107]: lost('Its application ended.'),
  [-108]: { cause: 'preempted', words: 'The NodeManager needed its room.' },
  [-109]: { cause: 'exited', words: 'It wrote too much to its logs.', hasStderr: true },
};

type Outcome = Pick<EventOf<'completed'>, 'exitCode' | 'cause' | 'message'>;

/** What the sidecar has done with a container. */
interface Dealings {
  /** We asked for its end, which then needs no explaining. */
  released: boolean;
  /** It was never launched, so its node has nothing to say. */
  unlaunched?: boolean;
  /** The grace of its release may have run out. */
  overdue?: boolean;
  givenBack?: boolean;
}

/**
 * Makes a container's `completed` event, once its processes have gone as far as its node says. It
 * never rejects.
 */
export async function endingOf(
  web: NodeWeb,
  at: Whereabouts,
  status: ContainerStatus,
  dealings: Dealings,
): Promise<EventOf<'completed'>> {
  const { released, unlaunched } = dealings;
  const look = mayHaveProcesses(status) ? marksOnceEmpty : marksOf;
  const marks = unlaunched ? undefined : await look(web, at);
  const explain = status.exitStatus < 0 ? endedByYarn : exited;
  const ending = await explain(web, at, status, released, marks);
  if (look === marksOnceEmpty && hasProcesses(marks)) {
    ending.message = [UNSEEN_END, ending.message].filter(Boolean).join('\n');
  }
  return {
    type: 'completed',
    container: at.container,
    ...ending,
    ...(released && !unlaunched && { killed: wasKilled(status, dealings, marks) }),
    ...(marks?.has('left') && { leftProcesses: true }),
    logUrl: web.logUrl(at),
  };
}

/**
 * Whether processes may have outlived this status. A supervisor that exits by itself goes last, and
 * a node that has rebooted runs nothing.
 */
function mayHaveProcesses({ exitStatus }: ContainerStatus): boolean {
  return exitStatus < 0 || (exitStatus > SIGNALS_BASE && exitStatus !== NOT_REACQUIRED);
}

/**
 * Whether a released container was killed because its grace ran out: by our SIGKILL, by the RM after
 * we gave it back, or by its supervisor, which gives up on children that outlast the command.
 */
function wasKilled(
  { exitStatus }: ContainerStatus,
  { overdue, givenBack = false }: Dealings,
  marks?: Marks,
): boolean {
  if (marks?.has('killed')) return true;
  return Boolean(overdue) && (exitStatus < 0 ? givenBack : exitStatus === KILLED);
}

async function exited(
  web: NodeWeb,
  at: Whereabouts,
  { exitStatus, diagnostics }: ContainerStatus,
  released: boolean,
  marks?: Marks,
): Promise<Outcome> {
  const exitCode = programsCode(exitStatus, marks);
  if (released) return { cause: 'exited', exitCode };
  if (exitCode === 0) return takenBack(diagnostics, marks) ?? { cause: 'exited', exitCode };
  const quoted = stderrIn(diagnostics);
  // An NM quotes the output of a wrapper that really ended so, as that of an earlier version may.
  if (exitStatus === NOT_REACQUIRED && !quoted && !diagnostics.includes('prelaunch.err')) {
    return { cause: 'host-lost', message: 'Its NodeManager restarted, and found it gone.' };
  }
  const message = quoted ? lastWords(quoted) : await fetchStderr(web, at);
  if (exitCode === KILLED && marks?.has('oom-killed')) {
    const words = [message, OOM_KILLED].filter(Boolean).join('\n');
    return { cause: 'out-of-memory', exitCode, message: words };
  }
  const fault = quoted || message ? undefined : launchFaultIn(diagnostics);
  if (fault)
    return { cause: 'start-failed', message: `The NodeManager could not start it: ${fault}` };
  return refusalIn(at.container, exitCode, message) ?? { cause: 'exited', exitCode, message };
}

/**
 * Finds out whether an exit code of 0 was the answer to a kill. An NM forgets its own reason then,
 * but the diagnostics still show the kill, and the supervisor's mark shows any other stop from
 * outside.
 */
function takenBack(diagnostics: string, marks?: Marks): Outcome | undefined {
  const kill = killIn(diagnostics);
  if (!kill && !marks?.has('stopped')) return undefined;
  const message = yarnsWords(diagnostics) ?? 'Its node told it to stop, and it exited 0.';
  return { cause: kill === 'memory' ? 'out-of-memory' : 'preempted', message };
}

async function endedByYarn(
  web: NodeWeb,
  at: Whereabouts,
  { exitStatus, diagnostics }: ContainerStatus,
  released: boolean,
): Promise<Outcome> {
  const unknown: Meaning = { cause: 'exited', words: `YARN ended it with status ${exitStatus}.` };
  const { cause, words, mayBeOurs, hasStderr } = MEANINGS[exitStatus] ?? unknown;
  if (released && mayBeOurs) return { cause: 'exited', exitCode: exitCodeIn(diagnostics) };
  const stderr = hasStderr ? await fetchStderr(web, at) : undefined;
  const message = [yarnsWords(diagnostics) ?? words, stderr].filter(Boolean).join('\n');
  return { cause, exitCode: exitCodeIn(diagnostics), message };
}

async function fetchStderr(web: NodeWeb, at: Whereabouts): Promise<string | undefined> {
  const span = { start: -STDERR_TAIL_BYTES };
  const tail = await within(web.clock, READ_WITHIN_MS, (signal) =>
    web.text(at, 'stderr', span, signal).catch(() => undefined),
  );
  // The tail may begin in the middle of a character.
  return lastWords(Buffer.from(tail?.replace(/^\ufffd{1,3}/, '') ?? ''));
}
