import type { RunRef } from '../protocol/rm.ts';
import type { Seal } from './seal.ts';
import type { Webhooks } from './webhooks.ts';

interface Source {
  webhooks: Webhooks;
  seal: Seal;
  epoch?: number;
  closed: AbortSignal;
}

/**
 * The entries whose keys begin with `prefix`, by the rest of their key. One that was sealed under
 * another secret has no text.
 */
export async function readCheckpoint(
  run: RunRef,
  { webhooks, seal, epoch, closed }: Source,
  prefix = '',
): Promise<{ queue?: string; entries: Map<string, string | undefined> }> {
  const entries = new Map<string, string | undefined>();
  for (let after = prefix || undefined; ;) {
    const { queue, checkpoint, next } = await webhooks.resume({ ...run, epoch, after }, closed);
    for (const { key, value } of checkpoint) {
      if (key.startsWith(prefix)) entries.set(key.slice(prefix.length), seal.open(run, key, value));
    }
    // Keys come in order, so one with another beginning is past them all.
    if (!next?.startsWith(prefix)) return { queue, entries };
    after = next;
  }
}
