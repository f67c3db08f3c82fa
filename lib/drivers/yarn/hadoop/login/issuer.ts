import { Frame } from '../frames.ts';
import type { Token } from '../records.ts';

export const TOKEN_KIND = 'RM_DELEGATION_TOKEN';

/** Where delegation tokens come from. Times are in epoch milliseconds, by the RM's clock. */
export interface Issuer {
  /** We are named as its renewer. */
  issue(): Promise<{ token: Token; expiresAt: number }>;
  /** Gives the new expiry. */
  renew(token: Token): Promise<number>;
}

/** The RM has put the renewer through its auth_to_local rules, but not the owner. */
export function readIdentifier({ identifier }: Token): Identifier {
  return Frame.of(identifier).read('DelegationIdentifier');
}

interface Identifier {
  owner: string;
  renewer: string;
  issuedAt: string;
  lastsUntil: string;
}
