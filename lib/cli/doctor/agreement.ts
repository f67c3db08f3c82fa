// Checks that the servers of a list can stand in for each other. One that is set up differently
// looks well by itself, and would otherwise be found out only when callers move to it in an outage.
import type { Health } from '../../protocol/health.ts';
import { failed, warning, type Finding } from './finding.ts';

/** A server that has reported its health. */
export interface Served {
  url: string;
  health: Health;
}

/** Compares each server with the first. What a server does not tell is not compared. */
export function judgeAgreement([first, ...others]: Served[]): Finding[] {
  if (!first) return [];
  return others.flatMap(
    (other) => compareStores(first, other) ?? compareSecrets(first, other) ?? [],
  );
}

function compareStores(one: Served, other: Served): Finding | undefined {
  const [ours, theirs] = [one.health.storeIdentity, other.health.storeIdentity];
  if (!ours || !theirs || ours === theirs) return undefined;
  return failed(
    'store',
    `The servers do not share a store: ${one.url} has ${ours}, and ${other.url} has ${theirs}.`,
    'Give all the same HERDWICK_STORE or HERDWICK_TABLE, and restart them. If only the timelines differ, stop the PostgreSQL with the lower: it has been replaced.',
  );
}

function compareSecrets(one: Served, other: Served): Finding | undefined {
  const [ours, theirs] = [one.health.rootSecretIds, other.health.rootSecretIds];
  if (!ours || !theirs) return undefined;
  const common = ours.filter((id) => theirs.includes(id)).length;
  if (common === ours.length && common === theirs.length) return undefined;
  // Servers that have some in common are part-way through a rotation.
  return (common > 0 ? warning : failed)(
    'sidecar',
    `${one.url} and ${other.url} have different webhook secrets, so one may refuse a sidecar that the other accepts.`,
    'Give all servers the same HERDWICK_WEBHOOK_SECRET, and restart them.',
  );
}
