// Names for sequential nodes. A create whose reply is lost may have been applied (fault 8), so a
// token in the name lets its maker find it again.
import { randomBytes } from 'node:crypto';

/** Returns a random token that marks a node as one process's own. */
export const newToken = (): string => randomBytes(8).toString('hex');

/** Returns the number that the server put at the end of a sequential node's name, or else NaN. */
export const sequenceOf = (name: string): number => Number(/\d{10}$/.exec(name)?.[0]);
