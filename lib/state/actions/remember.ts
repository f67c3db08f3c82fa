// What outlives a container: its instance's last host, address and data, and its role's hosts.
import type { Draft } from '../model/draft.ts';
import { asBound } from '../model/invariants.ts';
import { roleOnHost } from '../model/names.ts';
import type { Container, Instance } from '../model/records.ts';
import { expectation } from '../queries/peers.ts';
import { peerAddressOf } from '../queries/references/addresses.ts';
import { templateIn } from '../queries/template.ts';
import { dataAfter } from './data.ts';
import { staysBehind } from './roll-endings.ts';

interface Outcome {
  /** The instance has succeeded. */
  finished: boolean;
  /** The ending may have been the host's doing. */
  failed: boolean;
  short: boolean;
}

/**
 * Returns the fields that an instance keeps of a container that has ended. It also records that the
 * role has used the host.
 */
export function remember(
  draft: Draft,
  instance: Instance,
  container: Container,
  { finished, failed, short }: Outcome,
): Partial<Instance> {
  const { role, moving } = instance;
  const { host, launch, cause } = asBound(container);
  const lastAddress = peerAddressOf(container) ?? instance.lastAddress;
  const kept: Partial<Instance> = {
    lastAddress,
    expectedUntil: lastAddress && !finished ? expectation(draft, role) : undefined,
    portTaken: cause === 'port-taken' || undefined,
    ...dataAfter(draft, container),
    behind: (!finished && staysBehind(draft, instance, container)) || undefined,
    succeededWith: finished && launch ? templateIn(launch.template) : instance.succeededWith,
    // An instance that has succeeded is still a witness against the host that it failed on.
    failedOn: failed || finished ? instance.failedOn : undefined,
  };
  if (!launch || cause === 'start-failed' || cause === 'port-taken' || moving) return kept;
  // The instance goes back even after an early crash, but its peers are not drawn to that host.
  if (!(short && failed)) {
    const key = roleOnHost(role, host);
    const succeededAt = finished ? draft.now : draft.get('hostUses', key)?.succeededAt;
    draft.put('hostUses', key, { role, host, lastUsedAt: draft.now, succeededAt });
  }
  return { ...kept, lastHost: host };
}
