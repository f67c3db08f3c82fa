import { createHmac } from 'node:crypto';
import type { RunRef } from '../protocol/rm.ts';
import { sameSecret } from '../protocol/signing.ts';
import { deriveKey } from './keys.ts';

export interface Worker extends RunRef {
  container: string;
  /** The names of those that it was launched with, and so may read again. */
  secrets?: string[];
}

/** A token names its container and is signed, so any sidecar with the secret can check it. */
export class WorkerTokens {
  readonly #key: Buffer;

  constructor(secret: string) {
    this.#key = deriveKey(secret, 'worker token');
  }

  issue({ app, run, container, secrets = [] }: Worker): string {
    const claim = JSON.stringify([app, run, container, ...secrets]);
    return this.#sign(Buffer.from(claim).toString('base64url'));
  }

  verify(token: string): Worker | undefined {
    const [claim = ''] = token.split('.');
    if (!sameSecret(token, this.#sign(claim))) return undefined;
    const json = Buffer.from(claim, 'base64url').toString();
    const [app, run, container, ...secrets] = JSON.parse(json) as [
      string,
      string,
      string,
      ...string[],
    ];
    return { app, run, container, secrets };
  }

  #sign(claim: string): string {
    return `${claim}.${createHmac('sha256', this.#key).update(claim).digest('base64url')}`;
  }
}
