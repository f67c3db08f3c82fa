// Whether the cluster has Karpenter, which adds no node for a pod whose affinity names any.
import { type Client, hasStatus } from './api/client.ts';
import type { Nodes } from './nodes.ts';

/** Every account may read this, with no right of its own. */
const API_GROUP = '/apis/karpenter.sh';
const FRESH_MS = 60_000;

/** Its nodes alone would not tell, as its pools may all be at zero. */
export class Karpenter {
  #installed = false;
  #reading?: { at: number; done: Promise<void> };

  constructor(
    private readonly client: Client,
    private readonly nodes: Nodes,
  ) {}

  /** Gives what is known now, and has that renewed if it is old. */
  get seen(): boolean {
    // A failure is no news, and the caller asks again.
    this.find().catch(() => {});
    return this.nodes.hasKarpenter || this.#installed;
  }

  async find(): Promise<boolean> {
    if (this.nodes.hasKarpenter) return true;
    const at = this.client.clock.elapsed();
    if (!this.#reading || at - this.#reading.at > FRESH_MS) {
      this.#reading = { at, done: this.#read() };
    }
    await this.#reading.done;
    return this.#installed;
  }

  async #read(): Promise<void> {
    try {
      await this.client.call('GET', API_GROUP);
      this.#installed = true;
    } catch (error) {
      if (!hasStatus(error, 403, 404)) {
        this.#reading = undefined;
        throw error;
      }
      this.#installed = false;
    }
  }
}
