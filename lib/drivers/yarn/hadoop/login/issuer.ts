// What the two sources of delegation tokens, the RM's web port and its client port, have in common.
import { Frame } from '../frames.ts';
import type { Token } from '../records.ts';

/** The kind of token with which a client calls the RM. */
export const TOKEN_KIND = 'RM_DELEGATION_TOKEN';

/** Where delegation tokens come from. Times are in epoch milliseconds, by the RM's clock. */
export interface Issuer {
  /** Gets a new token, which names us as its renewer. */
  issue(): Promise<{ token: Token; expiresAt: number }>;
  /** Renews a token, and returns its new expiry. */
  renew(token: Token): Promise<number>;
}

/**
 * Decodes a token's identifier. The RM has put the renewer through its auth_to_local rules, but not
 * the owner.
 */
export function readIdentifier({ identifier }: Token): Identifier {
  return Frame.of(identifier).read('DelegationIdentifier');
}

interface Identifier {
  owner: string;
  renewer: string;
  issuedAt: string;
  lastsUntil: string;
}
