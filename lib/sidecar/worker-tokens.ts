import { createHmac } from 'node:crypto';
import type { RunRef } from '../protocol/rm.ts';
import { sameSecret } from '../protocol/signing.ts';
import { deriveKey } from './keys.ts';

export interface Worker extends RunRef {
  container: string;
}

/** A token names its container and is signed, so any sidecar with the secret can check it. */
export class WorkerTokens {
  readonly #key: Buffer;

  constructor(secret: string) {
    this.#key = deriveKey(secret, 'worker token');
  }

  issue({ app, run, container }: Worker): string {
    return this.#sign(Buffer.from(JSON.stringify([app, run, container])).toString('base64url'));
  }

  verify(token: string): Worker | undefined {
    const [claim = ''] = token.split('.');
    if (!sameSecret(token, this.#sign(claim))) return undefined;
    const json = Buffer.from(claim, 'base64url').toString();
    const [app, run, container] = JSON.parse(json) as [string, string, string];
    return { app, run, container };
  }

  #sign(claim: string): string {
    return `${claim}.${createHmac('sha256', this.#key).update(claim).digest('base64url')}`;
  }
}
