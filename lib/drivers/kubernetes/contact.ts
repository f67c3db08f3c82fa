// Checks that the API server is within reach. The watches cannot tell: one with no news is silent for
// a minute, and so is one whose packets are dropped.
import { RM_CHECK_MS } from '../../protocol/driver.ts';
import { sentence } from '../kit/sentence.ts';
import { ApiError, hasStatus, withQuery } from './api/client.ts';
import type { Cluster } from './cluster.ts';

/** Carries out `Driver.checkRm`, and reopens the watches around a silence. */
export class Contact {
  /** Why the last check got no answer. */
  #silence?: unknown;

  constructor(private readonly cluster: Cluster) {}

  async check(): Promise<void> {
    const { client, site, mirror } = this.cluster;
    // A list by name is one read of etcd, and needs the right that the watch does.
    const url = withQuery(`/api/v1/namespaces/${site.namespace}/pods`, {
      fieldSelector: 'metadata.name=herdwick-contact',
    });
    const before = this.#silence;
    this.#silence = undefined;
    try {
      await (await client.open(url, client.closed, RM_CHECK_MS)).text();
    } catch (error) {
      if (!(error instanceof ApiError)) this.#rewatch((this.#silence = error));
      // A server that asks for patience is there.
      if (!hasStatus(error, 429)) throw this.#fault(error);
    }
    if (before) this.#rewatch(before);
    else if (mirror.trouble) throw this.#fault(mirror.trouble);
  }

  /** A watch that has been through a silence may never speak again, and must not pass for current. */
  #rewatch(why: unknown): void {
    this.cluster.mirror.reopen(why);
    this.cluster.nodes.mirror.reopen(why);
  }

  #fault(error: unknown): Error {
    const { origin } = this.cluster.client.transport;
    return new Error(`Cannot use Kubernetes at ${origin}: ${sentence(error)}`);
  }
}
