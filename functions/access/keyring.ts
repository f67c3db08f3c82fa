// The webhook secrets. A root secret is one of HERDWICK_WEBHOOK_SECRET, and is good for every
// cluster. A cluster's own is derived from a root and a stored salt, so the table alone gives none.
import { encodeBase64Url } from 'hono/utils/encode';
import { z } from 'zod';
import type { NewSecret, SecretView } from '../../lib/protocol/access.ts';
import { Problem } from '../../lib/protocol/problem.ts';
import { EpochCall } from '../../lib/protocol/rm.ts';
import { CLUSTER_HEADER, Signer, SKEWED, splitSecrets } from '../../lib/protocol/signing.ts';
import { epochItems } from '../../lib/store/sidecars/epochs.ts';
import { noteSkew } from '../../lib/store/sidecars/liveness.ts';
import type { Store } from '../../lib/store/store.ts';
import { appsAfter } from '../../lib/store/wake-ups/wake-ups.ts';
import {
  awaitSpread,
  changeAccessList,
  readAccessList,
  type AccessLists,
  searchAccessList,
} from './access-lists.ts';

/** The most secrets for one cluster. It is small, as a wrong signature is tried against each. */
const MAX_PER_CLUSTER = 3;
const MAX_SECRETS = 1000;

/** The most apps and sidecars that a refusal to retire a secret names. */
const MAX_NAMED = 10;

const OfCluster = z.object({ cluster: EpochCall.shape.cluster });

type Own = AccessLists['secrets'];

/** Which secret signed a call. With no cluster, it is a root. */
export interface Signatory {
  secretId: string;
  cluster?: string;
  /** The cluster that a root's holder names, if any. */
  claimed?: string;
}

/** Checks webhook signatures, and creates, lists and retires the clusters' own secrets. */
export class Keyring {
  readonly #roots: Signer[];
  /**
   * Signers by access list entry. Each lasts until the access list is read again, so a busy sidecar's secret
   * is derived once in seconds and not on every call.
   */
  readonly #derived = new WeakMap<Own, Signer>();

  constructor(rootSecrets: string) {
    this.#roots = splitSecrets(rootSecrets).map((secret) => new Signer(secret));
  }

  /**
   * Returns which secret signed a call, and throws if none did. A good signature also tells whether
   * the sidecar's clock agrees with ours.
   */
  async verify(store: Store, headers: Headers, body: Uint8Array): Promise<Signatory> {
    const now = store.clock.now();
    try {
      const signatory = await this.#signatoryOf(store, headers, body, now);
      store.cache.clockWatch.confirm(now);
      return signatory;
    } catch (error) {
      const cluster = (error as Error).message === SKEWED && signedCluster(headers, body);
      if (cluster) await noteSkew(store, cluster);
      throw error;
    }
  }

  /**
   * Finds the secret that signed a call. The roots are tried first, as they need no read of the
   * store.
   */
  async #signatoryOf(
    store: Store,
    headers: Headers,
    body: Uint8Array,
    now: number,
  ): Promise<Signatory> {
    const cluster = headers.get(CLUSTER_HEADER) ?? undefined;
    for (const root of this.#roots) {
      if (await root.signed(headers, body, now))
        return { secretId: await root.id(), claimed: cluster };
    }
    const signatory = async (all: Own[]): Promise<Signatory | undefined> => {
      for (const own of all.filter((each) => each.cluster === cluster)) {
        const signed = await (await this.#signerOf(own))?.signed(headers, body, now);
        if (signed) return { secretId: own.id, cluster: own.cluster };
      }
      return undefined;
    };
    const found = cluster && (await searchAccessList(store, 'secrets', signatory));
    if (found) return found;
    throw new Problem(
      'unauthorized',
      "The signature is wrong. The RM's HERDWICK_WEBHOOK_SECRET must be the functions' own, or " +
        `one of the cluster that its ${CLUSTER_HEADER} header names.`,
    );
  }

  /** Throws if a cluster's secret has been retired since it signed the call. */
  async confirm(store: Store, { secretId, cluster }: Signatory): Promise<void> {
    if (!cluster) return;
    if (await searchAccessList(store, 'secrets', (all) => all.find(({ id }) => id === secretId)))
      return;
    throw new Problem('unauthorized', `The webhook secret ${secretId} has been retired.`);
  }

  /**
   * Returns 256 bits, in base64url, that only a holder of the current root secret can work out from
   * `purpose`.
   */
  async digest(purpose: string): Promise<string> {
    const derived = new TextEncoder().encode(await this.#roots[0]!.derive(purpose));
    return encodeBase64Url(await crypto.subtle.digest('SHA-256', derived)).replace('=', '');
  }

  /**
   * Makes a secret for one cluster. A repeat with the same Idempotency-Key gets the secret that the
   * first call made.
   */
  async create(store: Store, cluster: string, once?: string): Promise<NewSecret> {
    const [root, salt] = [this.#roots[0]!, store.clock.id()];
    const id = await new Signer(await derive(root, { cluster, salt })).id();
    const key = once && (await this.digest(`secret ${cluster} ${once}`));
    const made = { id, cluster, salt, root: await root.id(), createdAt: store.clock.now(), key };
    let earlier: Own | undefined;
    await changeAccessList(store, 'secrets', (all) => {
      earlier = key ? all.find((each) => each.key === key) : undefined;
      if (earlier) return all;
      const others = all.filter((each) => each.id !== id);
      const peers = others.filter((each) => each.cluster === cluster);
      if (peers.length < MAX_PER_CLUSTER && others.length < MAX_SECRETS) return [...others, made];
      const limits = `${MAX_PER_CLUSTER} secrets for a cluster, and ${MAX_SECRETS} in all`;
      throw new Problem('wrong-state', `There can be at most ${limits}. Retire one.`);
    });
    await awaitSpread(store);
    const own = earlier ?? made;
    return { id: own.id, cluster, secret: await derive(root, own) };
  }

  /**
   * Lists the secrets and what needs each: the roots, then the others, oldest first. It loads every
   * app.
   */
  async list(store: Store): Promise<SecretView[]> {
    const roots = await this.rootIds();
    const own = (await readAccessList(store, 'secrets')).map(({ salt: _, key: __, ...view }) => ({
      ...view,
      accepted: roots.includes(view.root),
    }));
    const views = [...roots.map((id) => ({ id, accepted: true })), ...own].map(
      (view): SecretView => ({ ...view, sidecars: [], apps: [] }),
    );
    const byId = new Map<string | undefined, SecretView>(views.map((view) => [view.id, view]));
    for await (const [cluster, { secretId }] of epochItems(store))
      byId.get(secretId)?.sidecars.push(cluster);
    for await (const { app } of appsAfter(store)) {
      if (!app.rmEnded) byId.get(app.secretId)?.apps.push(app.name);
    }
    return views;
  }

  /** Deletes a cluster's secret. Without `force`, it refuses while a sidecar or a run needs it. */
  async retire(store: Store, id: string, { force }: { force: boolean }): Promise<void> {
    if ((await this.rootIds()).includes(id)) {
      const detail =
        "That is a root secret. Take it out of the functions' HERDWICK_WEBHOOK_SECRET.";
      throw new Problem('wrong-state', detail);
    }
    // A forced retirement loads no app, so that an unreadable one cannot keep a leaked secret
    // valid.
    const all = force ? await readAccessList(store, 'secrets') : await this.list(store);
    const doomed = all.find((each) => each.id === id);
    // The id is not quoted, as someone will give the secret itself.
    if (!doomed) throw new Problem('not-found', 'There is no webhook secret with that id.');
    if ('apps' in doomed) refuseIfNeeded(doomed);
    await changeAccessList(store, 'secrets', (entries) => entries.filter((each) => each.id !== id));
  }

  /** The ids of the root secrets, which give none of them away. */
  rootIds(): Promise<string[]> {
    return Promise.all(this.#roots.map((root) => root.id()));
  }

  async #signerOf(own: Own): Promise<Signer | undefined> {
    if (!this.#derived.has(own)) {
      const root = this.#roots[(await this.rootIds()).indexOf(own.root)];
      if (root) this.#derived.set(own, new Signer(await derive(root, own)));
    }
    return this.#derived.get(own);
  }
}

/**
 * Returns the cluster that a signed body names, unless the header names another. The header is not
 * signed, and a cluster's own secret is good only for the one that it names.
 */
function signedCluster(headers: Headers, body: Uint8Array): string | undefined {
  try {
    const { cluster } = OfCluster.parse(JSON.parse(new TextDecoder().decode(body)));
    return cluster === (headers.get(CLUSTER_HEADER) ?? cluster) ? cluster : undefined;
  } catch {
    return undefined;
  }
}

function derive(root: Signer, { cluster, salt }: Pick<Own, 'cluster' | 'salt'>): Promise<string> {
  return root.derive(`cluster secret ${cluster} ${salt}`);
}

function refuseIfNeeded({ id, sidecars, apps }: SecretView): void {
  const users = [...sidecars.map((cluster) => `the sidecar of ${cluster}`), ...apps];
  if (users.length === 0) return;
  const more = users.length > MAX_NAMED ? ` and ${users.length - MAX_NAMED} more` : '';
  throw new Problem(
    'wrong-state',
    `The secret ${id} is still needed by ${users.slice(0, MAX_NAMED).join(', ')}${more}. ` +
      'Restart the sidecars with HERDWICK_WEBHOOK_SECRET=NEW,OLD first, or retire it by force.',
  );
}
