// A driver's clock that moves only when a test moves it.
import { setImmediate as settled } from 'node:timers/promises';

export function handClock() {
  const timers = new Set<{ at: number; call(): void }>();
  let time = 0;
  return {
    timers,
    now: () => time,
    elapsed: () => time,
    random: () => 0.5,
    after(ms: number, call: () => void) {
      const timer = { at: time + ms, call };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    /** Makes the calls that fall due, in order, and lets the promises of each settle. */
    async advance(ms: number) {
      const until = time + ms;
      for (;;) {
        await settled();
        const [next] = [...timers].filter(({ at }) => at <= until).sort((a, b) => a.at - b.at);
        time = next?.at ?? until;
        if (!next) return;
        timers.delete(next);
        next.call();
      }
    },
  };
}
