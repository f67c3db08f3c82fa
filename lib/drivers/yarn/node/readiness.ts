// Follows the verdicts that the supervisor's prober writes on the node.
import { unreadyPauseMs, WHILE_READY_MS } from '../../kit/probe-rules.ts';
import type { NodeWeb, Whereabouts } from './web.ts';

/**
 * The file of verdicts, beside the logs. Each line is `ready` or `unready`, which a reason may
 * follow.
 */
export const VERDICTS_FILE = 'readiness';
const LAST_VERDICT = /(?:^|\n)(ready|unready)(?: ([^\n]+))?\n[^\n]*$/;

/**
 * The shortest pause between polls. A request costs an NM far more than a probe costs, and it may
 * be starting dozens of containers.
 */
export const QUICKEST_MS = 100;

/** The script makes stdout a moment before the verdicts' file, so one miss proves nothing. */
const MISSES_WITHOUT_PROBE = 3;
const AFTER_MISS_MS = 2000;

/** With no answer for this long, the functions are told that an unready container may be ready. */
const UNSEEN_AFTER_MS = 5000;

/** Room for the longest reason, and for a line that is being written after it. */
const LAST_LINES = { start: -4096 };

/** Whether a container is ready, as last read from its node. */
export interface Verdict {
  ready: boolean;
  /** Why the probe fails. */
  reason?: string;
  /** The NM does not answer, and this is only the last that was known. */
  unseen?: true;
}

/**
 * Calls `changed` with each new verdict or reason until the returned function is called. For an
 * adopted container nobody knows what was last reported, so its first verdict counts as a change
 * either way. Nor is it known to have a probe, so the watch ends if it turns out to have none.
 * `heard` is called at each answer of the NM, and with `false` each time that there is none.
 */
export function watchReadiness(
  web: NodeWeb,
  at: Whereabouts,
  adopted: boolean,
  changed: (verdict: Verdict) => void,
  heard: (answered: boolean) => void = () => {},
): () => void {
  const { clock } = web;
  const began = clock.elapsed();
  const watch = new AbortController();
  let last: Verdict | undefined = adopted ? undefined : { ready: false };
  let misses = 0;
  let heardAt = began;
  let cancelPoll = clock.after(adopted ? 0 : QUICKEST_MS, () => void poll());

  const nextDelayMs = (): number => {
    if (!last) return AFTER_MISS_MS;
    if (last.ready) return WHILE_READY_MS;
    return Math.max(unreadyPauseMs(clock.elapsed() - began), QUICKEST_MS);
  };
  const look = async (): Promise<Verdict | undefined> => {
    const lines = await web.text(at, VERDICTS_FILE, LAST_LINES, watch.signal);
    heardAt = clock.elapsed();
    heard(true);
    // With no stdout either, the script has yet to start, and may still turn out to probe.
    if (lines === undefined && !last && (await web.files(at, watch.signal)).has('stdout')) misses++;
    const [, word, reason] = LAST_VERDICT.exec(lines ?? '') ?? [];
    return word === undefined ? undefined : { ready: word === 'ready', ...(reason && { reason }) };
  };
  // Silence from the NM says nothing about the program, so one that was ready stays so.
  const afterSilence = (): Verdict | undefined => {
    heard(false);
    if (last?.ready !== false || clock.elapsed() - heardAt < UNSEEN_AFTER_MS) return undefined;
    const reason = `The sidecar cannot read its verdict from the NodeManager at ${at.httpAddress}`;
    return { ready: false, reason, unseen: true };
  };
  const poll = async (): Promise<void> => {
    const verdict = await look().catch(afterSilence);
    if (watch.signal.aborted || web.closed || misses >= MISSES_WITHOUT_PROBE) return;
    const isNew = verdict && (verdict.ready !== last?.ready || verdict.reason !== last.reason);
    if (isNew) last = verdict;
    cancelPoll = clock.after(nextDelayMs(), () => void poll());
    if (isNew) changed(verdict);
  };

  return () => {
    cancelPoll();
    watch.abort();
  };
}
