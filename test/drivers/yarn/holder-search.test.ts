// How long a run waits for a holder that YARN never starts.
import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../../lib/base/clock.ts';
import { Checkpoint } from '../../../lib/drivers/yarn/checkpoint.ts';
import { Search, NoUsableHolder } from '../../../lib/drivers/yarn/holder/search.ts';

const FULL =
  'Application is added to the scheduler and is not yet activated. Skipping AM assignment';

/** The number of the look that gives up, if one of 200 does. */
async function looks({ optional = true, diagnostics = FULL, gapMs = 1000, entries = [] }) {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const rm = { getApplicationAttemptReport: async () => ({ state: 'waiting' }) };
  const checkpoint = new Checkpoint({ commit: async () => {} }, new Map(entries));
  const search = new Search({
    cluster: { clock: systemClock, hadoop: { rm } },
    checkpoint,
    terms: { optional },
  } as never);
  for (let look = 1; look <= 200; look++) {
    vi.advanceTimersByTime(gapMs);
    const error = await search.step({ attempt: 1, diagnostics } as never).catch((found) => found);
    if (error instanceof NoUsableHolder) return { look, message: error.message };
    expect(error.message).toContain("Waiting for this run's holder");
  }
}

test("one that nobody asked for is given up after a minute, with YARN's reason", async () => {
  expect(await looks({})).toEqual({ look: 60, message: expect.stringContaining('Skipping AM') });
});

test('an outage of the RM does not use the minute up', async () => {
  expect(await looks({ gapMs: 600_000 })).toMatchObject({ look: 12 });
});

const registered = { maximum: { memoryMb: 1, vcores: 1 }, queue: 'q', countsVcores: false };

test.each([
  ['it was asked for', { optional: false }],
  ['the AM limit holds it back', { diagnostics: "Queue's AM resource limit exceeded." }],
  [
    'the run has had one',
    { entries: [['attempt/', JSON.stringify({ number: 1, container: 'c', registered })]] },
  ],
])('it is awaited for ever if %s', async (_, options) => {
  expect(await looks(options)).toBeUndefined();
});

/** Holders that are launched and never heard, on an NM whose web port is silent. A kill brings the next. */
function unheardHolders({ optional = true, nodeAnswers = false }) {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const yarn = { attempt: 1 };
  const silence = () => Promise.reject(new Error('No answer.'));
  const rm = {
    getApplicationAttemptReport: async () => ({ state: 'live', container: 'c', diagnostics: '' }),
    getContainers: async () => [{ id: 'c', node: 'a:1', host: 'a', httpAddress: 'a:2' }],
    signalToContainer: async () => void yarn.attempt++,
  };
  const hadoop = { rm, checkNode: nodeAnswers ? async () => {} : silence };
  const search = new Search({
    cluster: { clock: systemClock, hadoop, web: { diagnostics: silence } },
    checkpoint: new Checkpoint({ commit: async () => {} }, new Map()),
    terms: { optional },
  } as never);
  /** Looks once a second, and says whether the search was given up. */
  const givesUpIn = async (seconds: number) => {
    while (seconds-- > 0) {
      vi.advanceTimersByTime(1000);
      const report = { attempt: yarn.attempt, diagnostics: '' };
      const error = await search.step(report as never).catch((found) => found);
      if (error instanceof NoUsableHolder) return true;
      expect(error.message).toContain("Waiting for this run's holder");
    }
    return false;
  };
  return { yarn, givesUpIn };
}

test.each([true, false])(
  'an NM out of reach uses up nothing, if optional is %s',
  async (optional) => {
    const { yarn, givesUpIn } = unheardHolders({ optional });
    expect(await givesUpIn(600)).toBe(false);
    expect(yarn.attempt).toBeGreaterThan(10);
    expect(await unheardHolders({ optional, nodeAnswers: true }).givesUpIn(200)).toBe(true);
  },
);

test('holders that expire while the RM is out of reach are no tries', async () => {
  const { yarn, givesUpIn } = unheardHolders({ optional: false, nodeAnswers: true });
  await givesUpIn(1);
  vi.advanceTimersByTime(3_600_000);
  yarn.attempt += 6;
  expect(await givesUpIn(1)).toBe(false);
  // Nor is the next one replaced for a silence that we could not have heard it break.
  vi.advanceTimersByTime(3_600_000);
  await givesUpIn(20);
  expect(yarn.attempt).toBe(7);
});
