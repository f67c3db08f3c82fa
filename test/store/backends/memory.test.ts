import { describe, expect, test } from 'vitest';
import { MemoryBackend } from '../../../lib/store/backends/memory.ts';
import { inMemory } from '../backends.ts';
import { storeContract } from '../contract.ts';
import { worlds } from '../world.ts';

describe('the store in memory', () => storeContract(worlds(inMemory)));

test('nothing is kept of a partition that has no item', () => {
  const backend = new MemoryBackend();
  backend.put({ pk: 'emptied', sk: 'a' });
  backend.deleteMany(['emptied', 'unknown'].map((pk) => ({ pk, sk: 'a' })));
  expect(backend.partitions.size).toBe(0);
});
