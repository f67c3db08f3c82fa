// One call of the events webhook, as a step.
import { Problem } from '../../protocol/problem.ts';
import {
  type EventOf,
  type EventsCall,
  type EventsReply,
  FinalState,
  type Grant,
  type RmEvent,
} from '../../protocol/rm.ts';
import { onAllocated } from '../actions/allocation.ts';
import { onAnswered } from '../actions/answers.ts';
import { putEntry } from '../actions/checkpoint.ts';
import { onDataMissing } from '../actions/data.ts';
import { clip } from '../actions/endings.ts';
import { onProgress } from '../actions/progress.ts';
import { forgetRegistry, onGroup, onRank } from '../actions/registry.ts';
import { endRun, overruleStop } from '../actions/run.ts';
import { refuseIfUnfinished } from '../actions/unfinished.ts';
import { beginEra, showsLoss } from '../actions/went-back.ts';
import { coveredBy, parseCursor } from '../model/cursor.ts';
import type { Draft } from '../model/draft.ts';
import type { State } from '../model/state.ts';
import type { Step } from '../model/step.ts';
import { requireApp, requireRun } from '../queries/known.ts';
import { inMatchingOrder, matchByHost } from '../queries/matching.ts';
import { hasOpenCommands } from '../views/commands.ts';
import { onCompleted, onStartFailed } from './completion.ts';
import { onHost, onLimits } from './hosts.ts';
import { endAbsent, onListed } from './inventory.ts';
import { markStarted, onReady } from './readiness.ts';
import { announceSecrets } from './secrets.ts';
import { onCaveat, onWaiting } from './wait-reasons.ts';

interface Call extends Omit<EventsCall, 'events'> {
  /** Of the secret that signed it. */
  secretId?: string;
  /** If that secret is good for only one. */
  cluster?: string;
  /** The cluster that the holder of a root secret says that it serves. It is not signed. */
  claimed?: string;
}

type Rejected = EventsReply['rejected'];

/** An event and its place in the call. */
export type Numbered = [index: number, event: RmEvent];

/** The task did not fit the commit, and is to be done again in the next. */
const UNFINISHED = Symbol();

/** A piece of an event, small enough for one commit. It returns the reason if it is rejected. */
interface Task {
  index: number;
  run(draft: Draft): string | typeof UNFINISHED | void;
}

export function receive(call: Call, events: Numbered[]): Step<Rejected> {
  return (draft) => {
    admit(draft, call);
    const entries = (call.checkpoint ?? []).map((entry): Task => ({
      index: -1,
      run: (draft) => putEntry(draft, entry),
    }));
    return work(call, [...plan(draft, events), ...entries], 0, [])(draft);
  };
}

function work(call: Call, tasks: Task[], from: number, earlier: Rejected): Step<Rejected> {
  return (draft) => {
    admit(draft, call);
    if (call.epoch !== undefined) draft.patchApp({ epoch: call.epoch });
    const rejected = [...earlier];
    for (let next = from, task; (task = tasks[next]); next++) {
      // While a new run's instances are being reset, they still show the last one.
      const busy = draft.full || draft.app.resetAfter !== undefined;
      const outcome = busy ? UNFINISHED : draft.app.rmEnded ? undefined : task.run(draft);
      if (outcome === UNFINISHED) return { rest: work(call, tasks, next, rejected) };
      if (outcome && rejected.at(-1)?.index !== task.index) {
        rejected.push({ index: task.index, reason: outcome });
      }
    }
    acknowledge(draft, call.after);
    noteSecret(draft, call);
    return { result: rejected };
  };
}

/** Refuses a caller that speaks for another run, or that a newer sidecar has replaced. */
export function admit(state: State, { app, run, epoch, cluster, claimed }: Call): void {
  const foreign = cluster && state.exists && state.app.cluster !== cluster;
  const moved = claimed && state.exists && state.app.cluster !== claimed && state.app.run !== run;
  // Each cluster counts its own epochs.
  const highest = foreign || moved ? 0 : (state.get('app', '')?.epoch ?? 0);
  // The epoch comes first: a zombie must learn that it is one, and not tidy up after any run.
  if (epoch !== undefined && epoch < highest) {
    throw new Problem('stale-epoch', `Epoch ${epoch} is stale: ${app} has seen ${highest}.`);
  }
  refuseIfUnfinished(state, run);
  if (foreign) refuseForeign(state, run, cluster);
  requireApp(state, app);
  requireRun(state, run);
}

/** The app may have moved, and then its last cluster must learn that its run is over, but no more. */
function refuseForeign(state: State, run: string, cluster: string): never {
  const { name } = state.app;
  if (run !== state.app.run) throw new Problem('wrong-run', `That is not the run of ${name}.`);
  throw new Problem('forbidden', `The secret is only for ${cluster}, and ${name} is elsewhere.`);
}

/**
 * A run that no call has changed needs no secret. So a call with no news still writes nothing, and
 * the first that has news leaves no previous secret to wait for.
 */
function noteSecret(draft: Draft, { secretId, resealing }: Call): void {
  if (secretId && (draft.app.secretId ? !resealing : draft.changed)) draft.patchApp({ secretId });
}

/** Takes the app off the polls once its notices have arrived, at the cost of a commit only then. */
function acknowledge(draft: Draft, after: Call['after']): void {
  const { noticeIn } = draft.app;
  const covered = coveredBy(parseCursor(after));
  if (noticeIn === undefined || covered < noticeIn || covered >= draft.version) return;
  if (draft.changed || !hasOpenCommands(draft)) draft.patchApp({ noticeIn: undefined });
}

/**
 * Events may come in any order, so they are taken in the one that loses least: answers and news
 * of hosts, then grants from the most exact claim to the least, then the rest as it came, and an
 * inventory's silence last, since an event may say more.
 */
function plan(state: State, events: Numbered[]): Task[] {
  const first: Task[] = [];
  const grants: (Task & { grant: Grant })[] = [];
  const rest: Task[] = [];
  const last: Task[] = [];
  const granted = new Set<string>();

  for (const [index, event] of events) {
    if (event.type === 'hosts') {
      const { max, hosts, keepsApart, at } = event;
      if (keepsApart) first.push({ index, run: (draft) => void draft.patchApp({ keepsApart }) });
      if (max) first.push({ index, run: (draft) => onLimits(draft, max, at) });
      for (const host of hosts) first.push({ index, run: (draft) => onHost(draft, host, at) });
    } else if (event.type === 'allocated') {
      granted.add(event.container);
      grants.push({ index, grant: event, run: (draft) => onAllocated(draft, event) });
    } else if (event.type === 'inventory') {
      const covered = coveredBy(parseCursor(event.asOf));
      // A cursor from the future belongs to another store, and vouches for nothing here.
      const asOf = covered < state.version ? covered : 0;
      const listed = new Set(event.containers.map((entry) => entry.container));
      const inventory = { asOf, listed, afterLoss: showsLoss(state, event) };
      if (inventory.afterLoss) first.push({ index, run: beginEra });
      for (const entry of event.containers) {
        grants.push({ index, grant: entry, run: (draft) => onListed(draft, entry, inventory) });
      }
      last.push({
        index,
        run: (draft) => (endAbsent(draft, inventory) ? undefined : UNFINISHED),
      });
    } else if (event.type === 'rm-ended') {
      last.unshift({ index, run: (draft) => onRmEnded(draft, event) });
    } else if (event.type === 'waiting') {
      rest.push({ index, run: (draft) => onWaiting(draft, event) });
    } else if (event.type === 'caveat') {
      rest.push({ index, run: (draft) => onCaveat(draft, event) });
    } else if (event.type === 'secrets-changed') {
      for (const { name } of state.roles) {
        rest.push({ index, run: (draft) => announceSecrets(draft, name, event.secrets) });
      }
    } else if (event.type === 'answered') {
      first.push({ index, run: (draft) => onAnswered(draft, event) });
    } else if (event.type === 'registry') {
      if (event.reset) rest.push({ index, run: forgetRegistry });
      for (const rank of event.ranks) rest.push({ index, run: (draft) => onRank(draft, rank) });
      for (const group of event.groups) rest.push({ index, run: (draft) => onGroup(draft, group) });
    } else if (event.type === 'completed') {
      const unknown = !state.get('containers', event.container);
      const early = unknown && !granted.has(event.container);
      (early ? first : rest).push({ index, run: (draft) => onCompleted(draft, event, unknown) });
    } else {
      rest.push({ index, run: (draft) => onContainerEvent(draft, event) });
    }
  }

  const named = grants.filter(({ grant }) => grant.request !== undefined);
  const unnamed = inMatchingOrder(
    state,
    grants.filter(({ grant }) => grant.request === undefined),
  );
  // Taking a grant twice changes nothing, so a first pass can take just those that were placed.
  const placed = unnamed.map(({ index, grant, run }) => ({
    index,
    run: (draft: Draft) => (matchByHost(draft, grant) ? run(draft) : undefined),
  }));
  return [first, named, placed, unnamed, rest, last].flat();
}

function onContainerEvent(
  draft: Draft,
  event: EventOf<'started' | 'start-failed' | 'ready' | 'progress' | 'data-missing'>,
): string | void {
  const container = draft.get('containers', event.container);
  if (!container) return `No container ${event.container} has been allocated in this run.`;
  switch (event.type) {
    case 'started':
      return void markStarted(draft, container, { ...event, startedAt: event.at ?? draft.now });
    case 'start-failed':
      return onStartFailed(draft, event);
    case 'data-missing':
      return onDataMissing(draft, container);
    case 'ready':
      return onReady(draft, container, event);
    case 'progress':
      return onProgress(draft, container, event);
  }
}

function onRmEnded(draft: Draft, { state, message }: EventOf<'rm-ended'>): void {
  const outcome = FinalState.catch('failed').parse(state.toLowerCase());
  const words = clip(message);
  const diagnostics = `The RM ended the app (${state})${words ? `: ${words}` : '.'}`;
  if (outcome === 'killed' || outcome === 'failed') overruleStop(draft, outcome, diagnostics);
  endRun(draft, outcome, diagnostics);
  draft.clear('checkpoint', 'holdUps');
  draft.patchApp({ rmEnded: true, finishIn: undefined, noticeIn: undefined });
}
