// The order of a document's keys means nothing, but it shows in two places: in the digest of a pod's
// settings, and in the ranks of a gang that does not list its roles. Both keep the order they had.
import { roleNamed } from '../../spec/schema/references.ts';
import type { KubernetesSpec, Spec } from '../../spec/spec.ts';
import type { State } from '../model/state.ts';
import { isSame } from './differences.ts';

/** The spec, with what differs from a kept revision only in the order of keys taken from that. */
export function withKnownOrder(state: State, spec: Spec): Spec {
  const kept = [...state.rows('specs')].sort(([a], [b]) => +b - +a).map(([, each]) => each);
  const known = <T extends { kubernetes?: KubernetesSpec }>(
    owner: T,
    settingsIn: (old: Spec) => KubernetesSpec | undefined,
  ): T => {
    const kubernetes =
      owner.kubernetes && kept.map(settingsIn).find((old) => isSame(old, owner.kubernetes));
    return kubernetes ? { ...owner, kubernetes } : owner;
  };
  const roles = Object.entries(spec.roles).map(([name, role]) => [
    name,
    known(role, (old) => roleNamed(old, name)?.kubernetes ?? old.kubernetes),
  ]);
  const ordered = { ...known(spec, (old) => old.kubernetes), roles: Object.fromEntries(roles) };
  if (!spec.gang) return ordered;

  const { implied, ...gang } = spec.gang;
  const ranks = kept[0]?.gang?.roles ?? [];
  const same = implied && isSame([...ranks].sort(), [...gang.roles].sort());
  return { ...ordered, gang: same ? { ...gang, roles: ranks } : gang };
}
