import { createHash } from 'node:crypto';

export const LOOPS = 8;

/** Bytes that follow from a key and do not compress. A few turns of them fill one of LevelDB's logs. */
export const filling = (sk) => createHash('shake256', { outputLength: 50_000 }).update(sk).digest();
