// Whether what the store says of a cluster can be trusted. It is only as new as the sidecar's last
// word from the RM. A browser loads this, so it imports no schema.
import { describe } from '../base/error-text.ts';

/** What is known of the contact with a cluster's sidecar. */
export interface Contact {
  /** When the cluster's sidecar last called, by the functions' clock. */
  rmHeardAt: number | null;
  /** Why that sidecar could not reach the RM, in its own words. */
  rmFault?: string;
  /** When a sidecar of the cluster was last refused, as its clock was far from the functions'. */
  rmSkewedAt?: number;
}

/**
 * How long a sidecar may go unheard before it counts as silent. The time of its call is stored
 * every 15 s at most, and a poll holds for 25 s. The rest is for slow calls.
 */
const RM_SILENCE_MS = 50_000;

const MAX_FAULT_CHARS = 300;

/** Returns an `rmFault` for an error: one line, short enough to travel with every poll and to store. */
export function faultText(error: unknown): string {
  const text = describe(error).replace(/\s+/g, ' ');
  return text.length > MAX_FAULT_CHARS ? `${text.slice(0, MAX_FAULT_CHARS - 1)}…` : text;
}

/**
 * Whether `at` is within `withinMs` of `now`, on either side. A time far ahead was written by a
 * clock that has since been put back, and so proves nothing.
 */
export function isRecent(at: number | null, now: number, withinMs: number): boolean {
  return at !== null && Math.abs(now - at) < withinMs;
}

/** Whether the cluster's sidecar has called lately. */
export function isHeard(contact: Contact | undefined, now: number): boolean {
  return isRecent(contact?.rmHeardAt ?? null, now, RM_SILENCE_MS);
}

/** Whether a sidecar has lately been refused because its clock is far from the functions'. */
export function isSkewed({ rmSkewedAt }: Contact, now: number): boolean {
  return isRecent(rmSkewedAt ?? null, now, RM_SILENCE_MS);
}

/**
 * Returns why the store's view of a cluster may be out of date: its sidecar is silent, is refused,
 * or cannot reach the RM. A cluster that never had a sidecar gives undefined.
 */
export function doubtAbout(cluster: string, contact: Contact, now: number): string | undefined {
  const { rmHeardAt, rmFault } = contact;
  if (rmHeardAt === null) return undefined;
  const sidecar = `The sidecar of cluster "${cluster}"`;
  const so = 'What is shown may be out of date.';
  if (!isHeard(contact, now)) {
    if (isSkewed(contact, now))
      return `${sidecar} is refused, as its clock is over 5 minutes from the server's. ${so} Set both by NTP.`;
    const when = rmHeardAt > now ? 'since the clock was put back' : `for ${spell(now - rmHeardAt)}`;
    return `${sidecar} has not been heard from ${when}. ${so} Is it running?`;
  }
  return rmFault && `${sidecar} cannot reach the resource manager. ${so} ${rmFault}`;
}

function spell(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 2) return `${Math.floor(ms / 1000)} seconds`;
  return minutes < 120 ? `${minutes} minutes` : `${Math.floor(minutes / 60)} hours`;
}
