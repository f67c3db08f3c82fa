// Finds out whether the driver can reach its RM. It asks even when nothing waits, because a sidecar
// that has lost the RM hears of no ending, and status would go on saying that all is well.
import { type Clock, pause } from '../base/clock.ts';
import { faultText } from '../protocol/contact.ts';

/** The rest after a check that has passed. */
const REST_MS = 5000;
/** The rest after a check that has failed. */
export const RETRY_MS = 2000;

/**
 * The time with no check passed after which the RM is lost. A quick restart or failover of it takes
 * less.
 */
export const RM_LOST_MS = 20_000;

interface RmWatchDeps {
  clock: Clock;
  closing: AbortSignal;
  check(): Promise<void>;
  /** Called after each check that has passed. */
  passed?(): void;
  /** Called with a sentence when the RM is lost or the reason changes, and with none when it is back. */
  changed(fault: string | undefined): void;
}

/**
 * Checks the RM again and again, until closing. One that has never answered is lost at the first
 * failure.
 */
export async function watchRm(deps: RmWatchDeps): Promise<void> {
  const { clock, closing, check, passed, changed } = deps;
  let told: string | undefined;
  let failure: string | undefined;
  let lost = true;
  const tell = (fault: string | undefined): void => {
    if (fault !== told && !closing.aborted) changed((told = fault));
  };
  // A timer of its own, as a check may hang for longer.
  const allowTime = (): (() => void) =>
    clock.after(RM_LOST_MS, () => {
      lost = true;
      tell(failure ?? `The RM has not answered for ${RM_LOST_MS / 1000} s.`);
    });
  let cancel = allowTime();
  closing.addEventListener('abort', () => cancel());
  while (!closing.aborted) {
    failure = await check().then(() => undefined, faultText);
    if (closing.aborted) return;
    if (!failure) {
      passed?.();
      cancel();
      [lost, cancel] = [false, allowTime()];
    }
    if (lost || !failure) tell(failure);
    await pause(clock, failure ? RETRY_MS : REST_MS, closing);
  }
}
