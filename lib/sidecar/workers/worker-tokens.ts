// The tokens with which containers call the sidecar. Each gets its own, as HERDWICK_WORKER_TOKEN.
import { createHmac } from 'node:crypto';
import { z } from 'zod';
import { Problem } from '../../protocol/problem.ts';
import type { RunRef } from '../../protocol/rm.ts';
import { sameSecret } from '../../protocol/signing.ts';
import { deriveKeys } from '../secrets/keys.ts';

/** The container that a token is issued to. */
export interface Worker extends RunRef {
  container: string;
  /** The names of the secrets that it was launched with, and so may read again. */
  secrets?: string[];
}

/** Who a token says that its bearer is. */
export interface Bearer extends Worker {
  /** One of this sidecar's webhook secrets vouches for it. */
  proven: boolean;
  /** Checks the token against a run's key under a webhook secret that the sidecar no longer has. */
  signedWith(runKey: string): boolean;
}

const Claim = z.tuple([z.string(), z.string(), z.string()], z.string());

/** Returns the refusal of a token that is missing, malformed or forged. */
export function wrongToken(): Problem {
  return new Problem('unauthorized', 'Send "Authorization: Bearer $HERDWICK_WORKER_TOKEN".');
}

const mac = (key: Buffer | string, text: string): string =>
  createHmac('sha256', key).update(text).digest('base64url');

const sign = (runKey: string, claim: string): string => `${claim}.${mac(runKey, claim)}`;

/**
 * The issuer and reader of tokens. A token names its container and is signed, so any sidecar with
 * the secret can check it. Each run has a key of its own, which can go into its checkpoint and give
 * away nothing of any other.
 */
export class WorkerTokens {
  readonly #keys: Buffer[];

  constructor(secrets: string) {
    this.#keys = deriveKeys(secrets, 'worker token');
  }

  issue(worker: Worker): string {
    const { app, run, container, secrets = [] } = worker;
    const claim = JSON.stringify([app, run, container, ...secrets]);
    return sign(this.#keysOf(worker)[0]!, Buffer.from(claim).toString('base64url'));
  }

  /**
   * Returns who a token says that its bearer is, which may not be `proven`. It throws if it is no
   * token at all.
   */
  read(token: string): Bearer {
    const [claim = ''] = token.split('.');
    const [app, run, container, ...secrets] = parseClaim(claim);
    const signedWith = (runKey: string): boolean => sameSecret(token, sign(runKey, claim));
    const proven = this.#keysOf({ app, run }).some(signedWith);
    return { app, run, container, secrets, proven, signedWith };
  }

  /** The run's keys under the previous webhook secrets. */
  previousKeys(run: RunRef): string[] {
    return this.#keysOf(run).slice(1);
  }

  #keysOf({ app, run }: RunRef): string[] {
    return this.#keys.map((key) => mac(key, JSON.stringify([app, run])));
  }
}

function parseClaim(claim: string): z.infer<typeof Claim> {
  try {
    return Claim.parse(JSON.parse(Buffer.from(claim, 'base64url').toString()));
  } catch {
    throw wrongToken();
  }
}
