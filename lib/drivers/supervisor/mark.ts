// A mark is the number by which a container's processes are known. See docs/reference/supervisor.md.
import { createHash, randomBytes } from 'node:crypto';

/** Every mark has 18 digits, so that a hard limit can be the same digits after a 1. */
const LOWEST = 10n ** 17n;

/** The shell takes the limit on resident memory in KiB, and the next multiple is the probes' mark. */
const KIB = 1024n;
const STEP = 2n * KIB;

const CHOICES = (9n * LOWEST) / STEP;

/**
 * One of 4 × 10^14 marks, at random, so that drivers and data folders need not agree on them. A
 * `seed`, which must be as unique, gives the same mark each time.
 */
export function newMark(seed?: string): string {
  const bytes = seed === undefined ? randomBytes(8) : createHash('sha256').update(seed).digest();
  return String(LOWEST + (bytes.readBigUInt64BE() % CHOICES) * STEP);
}

/** The mark of what the container's probes start. */
export function probeMarkOf(mark: string): string {
  return String(BigInt(mark) + KIB);
}

/** The marks in the text of /proc/PID/limits. An inner container's processes have an outer one's too. */
export function marksIn(limits: string): string[] {
  return [...new Set(limits.match(/\d{18}(?= )/g))];
}
