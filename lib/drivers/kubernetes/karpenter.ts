// Whether the cluster has Karpenter, which adds no node for a pod whose affinity names any.
import { type Client, ignoring } from './api/client.ts';
import type { Nodes } from './nodes.ts';
import { recent } from './recent.ts';

/** Every account may read this, with no right of its own. */
const API_GROUP = '/apis/karpenter.sh';
const FRESH_MS = 60_000;

/** Looks for Karpenter's nodes, and for its API, as its pools may all be at zero. */
export class Karpenter {
  #installed = false;
  readonly #read: () => Promise<void>;

  constructor(
    client: Client,
    private readonly nodes: Nodes,
  ) {
    this.#read = recent(client.clock, FRESH_MS, async () => {
      const group = await client.call('GET', API_GROUP).catch(ignoring(403, 404));
      this.#installed = group !== undefined;
    });
  }

  /**
   * Whether Karpenter was there at the last look. A look that is old is renewed in the background.
   */
  get seen(): boolean {
    // A failure is no news, and the caller asks again.
    this.find().catch(() => {});
    return this.nodes.hasKarpenter || this.#installed;
  }

  /**
   * Says whether Karpenter is there, by a recent look. It rejects if the server cannot be asked.
   */
  async find(): Promise<boolean> {
    if (this.nodes.hasKarpenter) return true;
    await this.#read();
    return this.#installed;
  }
}
