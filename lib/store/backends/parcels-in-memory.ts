// Spares a back end the parcels of sidecars/relay.ts: requests to a sidecar, and their answers.
import type { Key } from '../item.ts';
import { isParcel } from '../sidecars/relay.ts';
import type { Backend } from '../table.ts';
import { MemoryBackend } from './memory.ts';

/**
 * Keeps requests to a sidecar, and their answers, out of a back end that one process has to itself.
 * Their caller dies with that process, so they need not outlive it, and `logs` then works on a full
 * disk. Those that a restore has put in the back end are still found and deleted.
 */
export function withParcelsInMemory(backend: Backend): Backend {
  const memory = new MemoryBackend();
  const holding = (key: Key): Backend => (memory.get(key) ? memory : backend);
  return {
    get: (key) => holding(key).get(key),
    put: (item, when) => (isParcel(item) ? memory : backend).put(item, when),
    update: (key, update, when) => holding(key).update(key, update, when),
    delete: (key, when) => holding(key).delete(key, when),
    async deleteMany(keys) {
      const stored = keys.filter((key) => !memory.get(key));
      memory.deleteMany(keys);
      if (stored.length > 0) await backend.deleteMany(stored);
    },
    async page(pk, after, limit) {
      const page = await backend.page(pk, after, limit);
      // Parcels sort after the markers that they lie among, so they belong on the last page.
      if (page.next !== undefined) return page;
      return { items: [...page.items, ...memory.page(pk, after).items] };
    },
    checkWritable: () => backend.checkWritable?.(),
  };
}
