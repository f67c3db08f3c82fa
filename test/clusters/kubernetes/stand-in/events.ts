// The `Unhealthy` events of one container, which are the only events that a stand-in writes.
import { randomBytes } from 'node:crypto';
import type { Api } from '../api.ts';
import { timestamp } from './container.ts';
import type { Pod } from './pod-spec.ts';

export class UnhealthyEvents {
  /** By message. A kubelet counts a repeat in the first event, and makes no second one. */
  readonly #made = new Map<string, { name: string; count: number }>();

  constructor(
    private readonly api: Api,
    private readonly pod: Pod,
    private readonly container: string,
  ) {}

  /** Never rejects: an event that cannot be written is dropped. */
  async record(message: string): Promise<void> {
    const { name: pod, namespace, uid } = this.pod.metadata;
    const path = `/api/v1/namespaces/${namespace}/events`;
    const made = this.#made.get(message);
    const lastTimestamp = timestamp();
    try {
      if (made) {
        await this.api.call('PATCH', `${path}/${made.name}`, {
          count: ++made.count,
          lastTimestamp,
        });
        return;
      }
      const name = `${pod}.${randomBytes(8).toString('hex')}`;
      const fieldPath = `spec.containers{${this.container}}`;
      await this.api.call('POST', path, {
        metadata: { name },
        involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace, name: pod, uid, fieldPath },
        ...{ type: 'Warning', reason: 'Unhealthy', message, source: { component: 'kubelet' } },
        ...{ count: 1, firstTimestamp: lastTimestamp, lastTimestamp },
      });
      this.#made.set(message, { name, count: 1 });
    } catch {
      this.#made.delete(message);
    }
  }
}
