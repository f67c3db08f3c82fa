// Converts Slider's thresholds of failure and of health.
import { MAX_DURATION_MS } from '../../schema/limits.ts';
import { formatDuration } from '../../schema/units.ts';
import { Derived, type Sketch } from '../sketch.ts';
import type { Field } from '../field.ts';
import { fitLimit, fitPerHost, type Threshold } from '../thresholds.ts';
import { GLOBAL_KEY, KEY } from './keys.ts';
import { integer, seconds, type Settings } from './tree.ts';

const DEFAULT = { limit: 5, perHost: 3, shortLifeSeconds: 60, healthSeconds: 600 };

/**
 * The parts of the failure window. Each has its own default, so minutes alone add to the six hours.
 */
const WINDOW_PARTS = [
  { key: GLOBAL_KEY.days, ms: 86_400_000, fallback: 0 },
  { key: GLOBAL_KEY.hours, ms: 3_600_000, fallback: 6 },
  { key: GLOBAL_KEY.minutes, ms: 60_000, fallback: 0 },
  { key: GLOBAL_KEY.seconds, ms: 1000, fallback: 0 },
];

/** Returns a role's `failures` and `health`. */
export function convertFailures(setting: Settings, global: Field): Sketch {
  const health = convertHealth(setting);
  const limit = convertLimit(setting(KEY.limit), health !== undefined);
  const shortLife = global.get(GLOBAL_KEY.shortLife);
  return {
    health,
    failures: {
      limit,
      perHost: convertPerHost(setting(KEY.perHost), limit),
      window: new Derived(convertWindow(global), global),
      shortLife: seconds(shortLife, DEFAULT.shortLifeSeconds),
      // Slider asks for every replacement at once.
      backoff: '0s',
    },
  };
}

function convertLimit(field: Field, healthChecked: boolean): Threshold {
  const limit = integer(field) ?? DEFAULT.limit;
  if (limit <= 0) return 'unlimited';
  if (!healthChecked) return fitLimit(limit, field);
  if (field.given) field.note('ignored where a health threshold takes its place, as in Slider.');
  return 'unlimited';
}

function convertPerHost(field: Field, limit: Threshold): Threshold {
  const perHost = integer(field) ?? DEFAULT.perHost;
  return perHost < 0 ? 'unlimited' : fitPerHost(perHost, limit, field);
}

function convertWindow(global: Field): string {
  let total = 0;
  for (const { key, ms, fallback } of WINDOW_PARTS) {
    const count = integer(global.get(key)) ?? fallback;
    if (count < 0) global.get(key).refuse(`must be 0 or more, not ${count}.`);
    else total += count * ms;
  }
  const hours = global.get(GLOBAL_KEY.hours);
  const part = WINDOW_PARTS.map(({ key }) => global.get(key)).find(({ given }) => given);
  // With a total of 0 Slider never forgets a failure, and no run outlasts our longest window.
  const window = formatDuration(Math.min(total || Infinity, MAX_DURATION_MS));
  if (total === 0) hours.note(`a window of 0 never ends, so it becomes the longest, ${window}.`);
  else if (!hours.given) part?.note(`the window is ${window}, as Slider's 6 hours still count.`);
  return window;
}

function convertHealth(setting: Settings): Sketch | undefined {
  const percent = setting(KEY.healthPercent);
  const window = setting(KEY.healthFor);
  const delay = setting(KEY.healthAfter);
  const minPercent = integer(percent) ?? -1;
  if (minPercent >= 1 && minPercent <= 100) {
    return {
      minPercent,
      for: seconds(window, DEFAULT.healthSeconds),
      after: seconds(delay, DEFAULT.healthSeconds),
    };
  }
  const off =
    'ignored, as in Slider, where the health threshold is not a percentage from 1 to 100.';
  if (minPercent !== -1) percent.note(off);
  for (const field of [window, delay]) if (field.given) field.note(off);
  return undefined;
}
