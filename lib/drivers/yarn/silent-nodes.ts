// The NodeManagers that the RM offers but the sidecar cannot reach. All runs keep away from them until
// they answer. The broken link may well be our own, so it is no matter for the app's blacklist.
import { setMaxListeners } from 'node:events';
import { type Clock, pause } from '../../base/clock.ts';
import type { Hadoop } from './hadoop/hadoop.ts';
import { parseNodeId } from './hadoop/ids.ts';
import type { Nodes } from './nodes.ts';

const KNOCK_MS = 2000;

/** How many names a message gives. */
const MAX_NAMED = 3;

/** Lists the first few names for a message, and counts the rest. */
export function someOf(names: string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  return names.slice(0, MAX_NAMED).join(', ') + more;
}

/** The nodes that do not answer. It tries each again until it does. */
export class SilentNodes {
  readonly #silent = new Set<string>();
  readonly #closing = new AbortController();

  constructor(
    private readonly hadoop: Pick<Hadoop, 'checkNode'>,
    private readonly nodes: Pick<Nodes, 'isGone'>,
    private readonly clock: Clock,
  ) {
    setMaxListeners(0, this.#closing.signal);
  }

  get hosts(): string[] {
    return [...new Set([...this.#silent].map((node) => parseNodeId(node).host))];
  }

  /** Why a request may have to wait, if any node is silent. */
  get words(): string | undefined {
    if (this.#silent.size === 0) return undefined;
    return (
      `The sidecar cannot reach the NodeManager at ${someOf([...this.#silent].sort())}, ` +
      'and asks for no container there until it can.'
    );
  }

  /** Shuns a node on which a launch has been given up for want of an answer. */
  add(node: string): void {
    if (this.#silent.has(node)) return;
    this.#silent.add(node);
    void this.#untilBack(node).then(() => this.#silent.delete(node));
  }

  close(): void {
    this.#closing.abort();
  }

  /**
   * Resolves once the node answers, or once the RM has given it up too, and so grants nothing
   * there.
   */
  async #untilBack(node: string): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted && !this.nodes.isGone(node)) {
      try {
        return await this.hadoop.checkNode(node);
      } catch {
        await pause(this.clock, KNOCK_MS, signal);
      }
    }
  }
}
