import type { Session } from '../../../lib/zookeeper/session.ts';
import { Upkeep } from '../../../lib/zookeeper/session/upkeep.ts';

/** Tells the names of the children of a node that exists, now and after each change. */
export function watchChildren(session: Session, path: string, listener): void {
  new Upkeep(session, async () => listener(await session.watching.children(path))).follow([path]);
}
