// Placement, a label and the blacklist, as node affinity.
import type { CommandOf } from '../../protocol/rm.ts';
import { isMap } from '../../spec/collections.ts';
import { NODE_LABEL } from './names.ts';
import { overlay, type Settings } from './overlay.ts';

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
const TOP_WEIGHT = 100;

/** By name, as the label `kubernetes.io/hostname` may differ. Such a rule takes only one value. */
const named = (operator: string, host: string): Settings => ({
  key: 'metadata.name',
  operator,
  values: [host],
});

/** A request that insists on its hosts gets them, even if they are blacklisted. */
export function avoidedBy({ relax }: CommandOf<'request'>, blacklist: string[]): string[] {
  return relax ? blacklist : [];
}

/** A node must satisfy both the request and the affinity that `spec` has already. */
export function withPlacement(
  spec: Settings,
  { hosts, relax, label }: CommandOf<'request'>,
  avoided: string[],
): Settings {
  const common: Settings = {
    ...(label && { matchExpressions: [{ key: NODE_LABEL, operator: 'In', values: [label] }] }),
    ...(avoided.length > 0 && { matchFields: avoided.map((host) => named('NotIn', host)) }),
  };
  const onHosts = hosts.map((host) => ({ matchFields: [named('In', host)] }));
  const ours = relax || hosts.length === 0 ? [common] : onHosts.map((on) => overlay(common, on));

  const path = ['affinity', 'nodeAffinity', REQUIRED, 'nodeSelectorTerms'];
  const given = path.reduce<unknown>((at, key) => (isMap(at) ? at[key] : undefined), spec);
  const theirs: Settings[] = Array.isArray(given) && given.every(isMap) ? given : [{}];
  // Any one term will do for the scheduler, so each pair of them makes one.
  const terms = theirs.flatMap((their) => ours.map((our) => overlay(their, our)));

  let placed = spec;
  const add = (nodeAffinity: Settings): void => {
    placed = overlay(placed, { affinity: { nodeAffinity } });
  };
  if (Object.keys(ours[0] ?? {}).length > 0) {
    if (given) add({ [REQUIRED]: null });
    add({ [REQUIRED]: { nodeSelectorTerms: terms } });
  }
  if (relax && hosts.length > 0) {
    add({ [PREFERRED]: onHosts.map((preference) => ({ weight: TOP_WEIGHT, preference })) });
  }
  return placed;
}
