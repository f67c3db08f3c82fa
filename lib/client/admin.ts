// The API's calls for named tokens and for clusters' webhook secrets.
import type { NewSecret, NewToken, SecretView, TokenCall, TokenView } from '../protocol/access.ts';
import { type Client, pathOf } from './client.ts';
import type { CallOptions } from './options.ts';

/**
 * Manages tokens and webhook secrets. Its calls need the server's own HERDWICK_TOKEN.
 *
 * @example
 * const { admin } = new Herdwick({ url, token });
 * const made = await admin.createToken({ name: 'ci', access: 'write', apps: ['shop'] });
 */
export class Admin {
  readonly #client: Client;

  constructor(client: Client) {
    this.#client = client;
  }

  /** Makes a named token. Its value is in this reply, and cannot be read again. */
  createToken(call: TokenCall, options: CallOptions = {}): Promise<NewToken> {
    return this.#client.create('/v1/tokens', call, options);
  }

  /** Lists the named tokens, without their values. */
  tokens(options: CallOptions = {}): Promise<TokenView[]> {
    return this.#client.join('/v1/tokens', 'tokens', {}, options);
  }

  /** Revokes a token. The apps that were started with it run on. */
  async revokeToken(name: string, options: CallOptions = {}): Promise<void> {
    return this.#client.remove(pathOf('/v1/tokens', name, "a token's name"), {}, options);
  }

  /** Makes a secret for one cluster's sidecars. Its value cannot be read again. */
  createWebhookSecret(cluster: string, options: CallOptions = {}): Promise<NewSecret> {
    return this.#client.create('/v1/webhook-secrets', { cluster }, options);
  }

  /** Lists the secrets, and the sidecars and apps that still need each. */
  webhookSecrets(options: CallOptions = {}): Promise<SecretView[]> {
    return this.#client.join('/v1/webhook-secrets', 'secrets', {}, options);
  }

  /** Retires a secret. Without `force`, that is refused while a sidecar or a run needs it. */
  async retireWebhookSecret(
    id: string,
    options: CallOptions & { force?: boolean } = {},
  ): Promise<void> {
    const path = pathOf('/v1/webhook-secrets', id, "a secret's id");
    return this.#client.remove(path, { force: options.force }, options);
  }
}
