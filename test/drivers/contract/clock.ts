// How a driver keeps time: by the clock that it is given, and unmoved by a step of the date.
import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../../lib/base/clock.ts';
import { isAlive } from '../../support/processes.ts';
import { Harness } from './harness.ts';

const DAY_MS = 24 * 3_600_000;

/** Gives a function that sets how far this process's date is ahead. Its timers are left alone. */
function steppedClock() {
  const [real, spy] = [Date.now, vi.spyOn(Date, 'now')];
  onTestFinished(() => spy.mockRestore());
  return (aheadMs) => void spy.mockImplementation(() => real() + aheadMs);
}

export function clockContract(drivers): void {
  test('a step of the clock neither cuts a grace short nor puts the kill off', async () => {
    const h = new Harness(await drivers()());
    const container = await h.start(`trap '' TERM; echo $$; while :; do sleep 0.1; done`);
    const pid = Number(await h.line(container));
    const setAhead = steppedClock();
    h.release(container, 600_000);
    setAhead(DAY_MS);
    h.release(container, 600_000);
    await h.first('completed', await h.start('sleep 0.5'));
    expect(isAlive(pid)).toBe(true);

    h.release(container, 500);
    setAhead(-DAY_MS);
    expect(await h.first('completed', container)).toMatchObject({ exitCode: 137, killed: true });
    await h.first('completed', await h.start('true'));
  });
}

/** Its date stands still. Its timers run as the machine's do, and `skip` rings those that it passes. */
function skippingClock(date: number) {
  const timers = new Set<{ at: number; ring(): void }>();
  let skippedMs = 0;
  const elapsed = () => systemClock.elapsed() + skippedMs;
  return {
    ...systemClock,
    now: () => date,
    elapsed,
    after(ms, call) {
      const cancel = () => (timers.delete(timer), cancelReal());
      const timer = { at: elapsed() + ms, ring: () => (cancel(), call()) };
      const cancelReal = systemClock.after(ms, timer.ring);
      timers.add(timer);
      return cancel;
    },
    skip(ms) {
      skippedMs += ms;
      for (const timer of timers) if (timer.at <= elapsed()) timer.ring();
    },
  };
}

/** `dated` is an event that the driver dates by itself, and not by what its RM says. */
export function givenClockContract(drivers, dated: 'started' | 'rm-ended' = 'rm-ended'): void {
  test('waits and dates come from the clock that the driver was given', async () => {
    const clock = skippingClock(Date.UTC(2001, 0));
    const h = new Harness(await drivers()({ clock }));
    const container = await h.start('exec sleep 600', { graceMs: 0 });
    await h.first('started', container);
    const silence = h.logs([{ container, stream: 'stdout' }], 100, DAY_MS);
    clock.skip(DAY_MS);
    expect(await silence).toMatchObject([{ text: '' }]);

    h.release(container, 0);
    await h.first('completed', container);
    h.run.execute({ type: 'finish', state: 'stopped', diagnostics: '' });
    expect((await h.first(dated)).at).toBe(clock.now());
  });
}
