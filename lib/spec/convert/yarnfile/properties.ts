// Converts the `configuration.properties` that set thresholds of failure and of health.
import { noSuchSetting } from '../../wording.ts';
import { Derived, type Sketch } from '../sketch.ts';
import type { Field } from '../field.ts';
import { fitLimit, fitPerHost, type Threshold } from '../thresholds.ts';
import { NETWORK_PROPERTY } from './docker.ts';

const CARRIED = {
  limit: 'yarn.service.container-failure-per-component.threshold',
  perHost: 'yarn.service.node-blacklist.threshold',
  window: 'yarn.service.failure-count-reset.window',
  minPercent: 'yarn.service.container-health-threshold.percent',
  for: 'yarn.service.container-health-threshold.window-secs',
  after: 'yarn.service.container-health-threshold.init-delay-secs',
};

/**
 * YARN Services' default. It is written out, as ours is unlimited for a role that always restarts.
 */
const DEFAULT_LIMIT = 10;

/** These tune the application master and how often it looks. */
const FOR_THE_MASTER =
  /^yarn\.service\.(am[-.]|client-am\.|container-recovery\.|readiness-check-interval\.|default-readiness-check\.|container-health-threshold\.poll-frequency-secs$)/;

/** How often a container is retried in place. Herdwick never does that, so only 0 loses nothing. */
const RETRIES = 'yarn.service.container-failure.retry.max';

/** Reports each property that is not carried over. */
export function checkProperties(properties: Field): void {
  const carried = [...Object.values(CARRIED), NETWORK_PROPERTY];
  for (const [key, field] of properties.entries()) {
    if (carried.includes(key) || (key === RETRIES && field.text === '0')) continue;
    if (FOR_THE_MASTER.test(key)) field.note('ignored: there is no application master to tune.');
    else if (key.startsWith('yarn.service.container-failure.')) {
      field.lose('a failed container is replaced, and never retried in place. Remove it.');
    } else if (/^(yarn|docker)\./.test(key)) field.lose(noSuchSetting(key, carried));
    else field.note('ignored: it is not a setting of YARN Services.');
  }
}

/** Returns a role's `failures` and `health`. */
export function convertProperties(property: (key: string) => Field): Sketch {
  const seconds = (key: string): Derived => new Derived(property(key).seconds(), property(key));
  const ignore = (key: string, where: string): void => {
    if (property(key).given) property(key).note(`ignored, as in YARN Services, where ${where}.`);
  };
  const minPercent = property(CARRIED.minPercent);
  let health: Sketch | undefined;
  if ((minPercent.integer() ?? 0) > 0) {
    health = { minPercent, for: seconds(CARRIED.for), after: seconds(CARRIED.after) };
    ignore(CARRIED.limit, 'a health threshold takes its place');
  } else for (const key of [CARRIED.for, CARRIED.after]) ignore(key, 'no percentage is set');

  const limit = health ? 'unlimited' : convertLimit(property(CARRIED.limit));
  const perHost = property(CARRIED.perHost);
  return {
    health,
    failures: {
      limit,
      perHost: perHost.given ? convertPerHost(perHost, limit) : undefined,
      window: seconds(CARRIED.window),
    },
  };
}

function convertLimit(threshold: Field): Threshold {
  const limit = threshold.integer() ?? DEFAULT_LIMIT;
  if (limit > 0) return fitLimit(limit, threshold);
  threshold.lose(
    'the first failure cannot be made fatal this way. Use 1 or more, or restart_policy NEVER.',
  );
  return 1;
}

/** Unlike Slider, YARN Services has no value for "never": it only compares the count with this. */
function convertPerHost(threshold: Field, limit: Threshold): Threshold {
  const perHost = threshold.integer() ?? 0;
  if (perHost >= 0) return fitPerHost(perHost, limit, threshold);
  threshold.note('becomes 0, as YARN Services then blacklists a host at its first failure.');
  return 0;
}
