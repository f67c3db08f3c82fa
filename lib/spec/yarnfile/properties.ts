import { nearest } from '../nearest.ts';
import { Derived, type Draft } from './draft.ts';
import type { Field } from './field.ts';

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

export function convertProperties(properties: Map<string, Field>): Draft {
  const carried = Object.values(CARRIED);
  for (const [key, field] of properties) {
    if (carried.includes(key)) continue;
    if (FOR_THE_MASTER.test(key)) field.note('ignored: there is no application master to tune.');
    else if (/^(yarn|docker)\./.test(key)) {
      const likely = nearest(key, carried);
      field.lose(
        `Herdwick has no such setting. ${likely ? `Did you mean "${likely}"?` : 'Remove it.'}`,
      );
    } else field.note('ignored: it is not a setting of YARN Services.');
  }

  const seconds = (key: string): Derived | undefined => {
    const field = properties.get(key);
    return field && new Derived(field.seconds(), field);
  };
  const minPercent = properties.get(CARRIED.minPercent);
  const health =
    (minPercent?.integer() ?? 0) > 0
      ? { minPercent, for: seconds(CARRIED.for), after: seconds(CARRIED.after) }
      : undefined;
  return {
    health,
    failures: {
      // In YARN Services a health threshold takes the place of the failure threshold.
      limit: health ? 'unlimited' : convertLimit(properties.get(CARRIED.limit)),
      perHost: properties.get(CARRIED.perHost),
      window: seconds(CARRIED.window),
    },
  };
}

function convertLimit(threshold: Field | undefined): Field | number {
  const limit = threshold?.integer();
  if (!threshold || limit === undefined) return DEFAULT_LIMIT;
  if (limit > 0) return threshold;
  threshold.lose(
    'the first failure cannot be made fatal this way. Use 1 or more, or restart_policy NEVER.',
  );
  return 1;
}
