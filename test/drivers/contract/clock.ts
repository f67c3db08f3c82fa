// What a driver that times its own stops must do when the machine's clock is stepped.
import { expect, onTestFinished, test, vi } from 'vitest';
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
