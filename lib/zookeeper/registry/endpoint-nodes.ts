// Keeps the children of a run's `endpoints` equal to the endpoints that the functions report.
import { createHash } from 'node:crypto';
import type { ReadyEndpoint } from '../../protocol/registry.ts';
import { inBatches } from '../batches.ts';
import { ignoring } from '../session.ts';
import type { Tree } from './tree.ts';

/** The digest only has to tell apart the values that one instance has in one run. */
const DIGEST_CHARS = 12;

/** The wanted endpoints and the published ones. `write` makes up the difference. */
export class EndpointNodes {
  /** The node that each ready container should have, by the container's id. */
  #wanted = new Map<string, { name: string; data: string }>();
  #published = new Set<string>();
  /**
   * Whether `set` has been called. Until then nothing is removed, as what an earlier sidecar
   * published may still be true.
   */
  #knowsAll = false;

  constructor(private readonly tree: Tree) {}

  set(all: Iterable<ReadyEndpoint>): void {
    this.#wanted = new Map();
    this.#knowsAll = true;
    this.update(all, []);
  }

  update(ready: Iterable<ReadyEndpoint>, gone: string[]): void {
    for (const { container, instance, role, host, address, ports } of ready) {
      const sorted = Object.fromEntries(Object.entries(ports).sort());
      const data = JSON.stringify({ container, instance, role, host, address, ports: sorted });
      // With the value in the name, neither a new sidecar nor a worker reads a node twice.
      const digest = createHash('sha256').update(data).digest('hex').slice(0, DIGEST_CHARS);
      this.#wanted.set(container, { name: `${encodeURIComponent(instance)}@${digest}`, data });
    }
    for (const container of gone) this.#wanted.delete(container);
  }

  async read(): Promise<void> {
    this.#published = new Set(await this.tree.list(this.tree.paths.endpoints));
  }

  async write(stopped: () => boolean): Promise<void> {
    const { session, paths, acls } = this.tree;
    const wanted = [...this.#wanted.values()];
    const names = new Set(wanted.map(({ name }) => name));
    const stale = this.#knowsAll ? [...this.#published].filter((name) => !names.has(name)) : [];
    await inBatches(stale, async (name) => {
      if (stopped()) return;
      // In an open tree anyone can make a node that will not go. Readers skip it.
      await session
        .removeTree(`${paths.endpoints}/${name}`)
        .catch(ignoring('NO_AUTH', 'NOT_EMPTY'));
      this.#published.delete(name);
    });
    const missing = wanted.filter(({ name }) => !this.#published.has(name));
    await inBatches(missing, async ({ name, data }) => {
      if (stopped()) return;
      await this.tree.put(`${paths.endpoints}/${name}`, acls.own, data);
      this.#published.add(name);
    });
  }
}
