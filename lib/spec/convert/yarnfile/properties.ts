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

/** Ours is unlimited for a role that always restarts. Their other defaults are the same as ours. */
const DEFAULT_LIMIT = 10;

/** These tune the application master and how often it looks. */
const FOR_THE_MASTER =
  /^yarn\.service\.(am[-.]|client-am\.|container-recovery\.|readiness-check-interval\.|default-readiness-check\.|container-health-threshold\.poll-frequency-secs$)/;

/** At 0 there are no retries in place, and we have none. */
const RETRIES = 'yarn.service.container-failure.retry.max';

/** Names each property that no role takes. */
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

/** A role's `failures` and `health`. */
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
