// A lasting watch. Each new connection reads afresh, so nothing rests on what a server remembers.
import type { Session } from '../session.ts';
import type { Stat, Znode } from './calls.ts';
import { checkPath } from './path.ts';
import { Upkeep } from './upkeep.ts';

/**
 * Tells `listener` a node's value now, after each change, and in each new session. A missing node
 * is told as undefined. Returns a function that ends the watch.
 */
export function watchData(
  session: Session,
  path: string,
  listener: (data: string | undefined, stat?: Stat) => void,
): () => void {
  checkPath(path);
  let deleted = false;
  let told: { session?: string; written?: bigint } | undefined;

  // Only `exists` leaves a watch on a node that is missing.
  const read = async (): Promise<Znode | undefined> => {
    for (let likelyMissing = deleted; ; likelyMissing = true) {
      if (likelyMissing && !(await session.watching.exists(path))) return undefined;
      const node = await session.watching.get(path);
      if (node) return node;
    }
  };
  const upkeep = new Upkeep(session, async () => {
    const node = await read();
    const written = node?.stat.written;
    if (told && told.session === session.id && told.written === written) return;
    told = { session: session.id, written };
    upkeep.tell(() => listener(node?.data, node?.stat));
  });
  upkeep.follow([path], (change) => {
    deleted = change === 'deleted';
    return change !== 'children';
  });
  return () => void upkeep.stop();
}
