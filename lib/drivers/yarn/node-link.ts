import type { Checkpoint } from './checkpoint.ts';
import type { Hadoop, NodeManager } from './hadoop/hadoop.ts';
import type { ContainerStatus, Signal, Token } from './hadoop/records.ts';

/** One run's calls to one NodeManager. */
export class NodeLink {
  readonly manager: NodeManager;
  /** When a launch was first given up for want of an answer, if none has succeeded since. */
  silentSince?: number;
  #next?: { ids: Set<string>; statuses: Promise<Map<string, ContainerStatus>> };
  #last: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly hadoop: Hadoop,
    checkpoint: Checkpoint,
    node: string,
  ) {
    this.manager = hadoop.node(node, (): Token => {
      const token = checkpoint.get('nm-token', node);
      if (!token) throw new Error(`The ResourceManager has given no token for ${node}.`);
      return token;
    });
  }

  /** Nothing if the NM does not know it. Those who ask while a call is out share the next one. */
  async status(id: string): Promise<ContainerStatus | undefined> {
    if (!this.#next) {
      const ids = new Set<string>();
      const statuses = this.#last.then(() => {
        this.#next = undefined;
        return this.manager.getContainerStatuses([...ids]);
      });
      this.#next = { ids, statuses };
      this.#last = statuses.catch(() => {});
    }
    this.#next.ids.add(id);
    return (await this.#next.statuses).get(id);
  }

  /** The RM passes a signal on with the node's next heartbeat, and needs no NM token. */
  async signal(id: string, signal: Signal): Promise<void> {
    await this.manager.signal(id, signal).catch(() => this.hadoop.rm.signalToContainer(id, signal));
  }
}
