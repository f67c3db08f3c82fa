// Kills a holder, to make YARN start another or to free its room.
import type { ResourceManager } from '../hadoop/hadoop.ts';
import { isRemote } from '../refusals.ts';

/**
 * How long to keep signalling. A signal travels with its node's heartbeat, so after this long the
 * node is taken for dead.
 */
export const SIGNAL_MS = 10_000;

/**
 * The pause between signals. They are repeated as the NM drops one that comes between a holder's
 * two starts.
 */
export const SIGNAL_REPEAT_MS = 250;

/** Sends the holder SIGKILL through the RM, and says whether the RM still has its container. */
export async function killHolder(rm: ResourceManager, container: string): Promise<boolean> {
  try {
    await rm.signalToContainer(container, 'kill');
    return true;
  } catch (error) {
    if (isRemote(error) && /absent container/i.test(error.message)) return false;
    throw error;
  }
}
