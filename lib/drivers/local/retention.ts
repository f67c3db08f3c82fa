// Decides how long ended containers' folders, and so their output, are kept.
import type { Container } from './container.ts';

/** The limit is per instance, so that one that crashes in a loop does not push out the others' logs. */
export const KEPT_PER_INSTANCE = 10;
const KEPT_IN_ALL = 2000;
const KEPT_MS = 7 * 24 * 3_600_000;

/** The containers whose folders can go. One whose ending is not yet stored never can. */
export function expired(containers: Iterable<Container>, now: number): Container[] {
  const endedAt = ({ record }: Container): number => record.ending?.at ?? now;
  const newestFirst = [...containers]
    .filter(({ record }) => record.settled)
    .sort((a, b) => endedAt(b) - endedAt(a));
  const keptOf = new Map<string, number>();
  let kept = 0;
  return newestFirst.filter((container) => {
    const { app, instance, launch } = container.record;
    const key = `${app}/${instance}`;
    const count = keptOf.get(key) ?? 0;
    const tooMany = count >= KEPT_PER_INSTANCE || kept >= KEPT_IN_ALL;
    if (!launch || tooMany || now - endedAt(container) > KEPT_MS) return true;
    keptOf.set(key, count + 1);
    kept++;
    return false;
  });
}
