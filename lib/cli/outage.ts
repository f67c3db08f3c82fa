// What commands do in an outage. The client library waits for ever, but someone at a prompt would
// rather be told.
import { tell } from './output.ts';

/** Long enough for a server to be restarted by hand, or a sidecar to fail over. */
const PATIENCE_MS = 120_000;

type OnOutage = (problem: Error, awayMs: number) => void;

/** An `onOutage` that fails at once, for a command that makes a single call. */
export function giveUp(problem: Error): never {
  throw problem;
}

/**
 * Returns an `onOutage` that shows each failure and in the end gives up, for waits and followers.
 */
export function patiently(show: (problem: Error) => void): OnOutage {
  return (problem, awayMs) => (awayMs < PATIENCE_MS ? show(problem) : giveUp(problem));
}

/**
 * Returns a patient `onOutage` that reports an outage once. Call `recovered` after a success, or
 * the next outage is not reported.
 */
export function outageTeller(): { onOutage: OnOutage; recovered: () => void } {
  let told = false;
  return {
    onOutage: patiently(({ message }) => {
      if (!told) tell(`${message} Trying again.`);
      told = true;
    }),
    recovered: () => void (told = false),
  };
}
