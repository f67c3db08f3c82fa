// Who may speak for a run: checks the run, epoch and cluster of a webhook call, and records its secret.
import { Problem } from '../../protocol/problem.ts';
import type { EventsCall } from '../../protocol/rm.ts';
import type { Draft } from '../model/draft.ts';
import type { State } from '../model/state.ts';
import { requireApp, requireRun } from '../queries/known.ts';

/** A webhook call without its events, and what is known of who made it. */
export interface Call extends Omit<EventsCall, 'events'> {
  /** The id of the secret that signed the call. */
  secretId?: string;
  /** The cluster of that secret, if it is good for only one. */
  cluster?: string;
  /** The cluster that the holder of a root secret says that it serves. It is not signed. */
  claimed?: string;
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

/**
 * The app may have moved, and then its last cluster must learn that its run is over, but no more.
 */
function refuseForeign(state: State, run: string, cluster: string): never {
  const { name } = state.app;
  if (run !== state.app.run) throw new Problem('wrong-run', `That is not the run of ${name}.`);
  throw new Problem('forbidden', `The secret is only for ${cluster}, and ${name} is elsewhere.`);
}

/**
 * Records which secret the run's RM uses. A run that no call has changed needs no secret. So a call
 * with no news still writes nothing, and the first that has news leaves no previous secret to wait
 * for.
 */
export function noteSecret(draft: Draft, { secretId, resealing }: Call): void {
  if (secretId && (draft.app.secretId ? !resealing : draft.changed)) draft.patchApp({ secretId });
}

/**
 * Refuses a call for an unfinished run, and tells the RM to stop what is left. A run that is simply
 * unknown is not refused here, as the store may have been lost.
 */
function refuseIfUnfinished(state: State, run: string): void {
  for (const [, each] of state.rows('unfinished')) {
    if (each.run !== run) continue;
    const detail = `The run ${run} is over (${each.state}). Stop what is left of it.`;
    throw new Problem('wrong-run', detail, undefined, { finish: each.state });
  }
}
