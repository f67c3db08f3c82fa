import { randomInt } from 'node:crypto';
import { tryLock, type Unlock } from './lock.ts';

export interface Subnet {
  /** `last` is from 1 to 254. */
  address(last: number): string;
  release: Unlock;
}

/**
 * A 127.x.y.0/24 that no other cluster has. With an address each, daemons count as different hosts
 * and can keep their usual ports.
 */
export async function claimSubnet(): Promise<Subnet> {
  for (;;) {
    const prefix = `127.${randomInt(1, 255)}.${randomInt(256)}`;
    const release = await tryLock(prefix);
    if (release) return { address: (last) => `${prefix}.${last}`, release };
  }
}
