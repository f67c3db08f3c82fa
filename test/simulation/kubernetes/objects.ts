// The model's etcd: objects by kind and name, each change with the next resourceVersion.
import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '../../../lib/base/clock.ts';

export type Kind = 'pods' | 'secrets' | 'services' | 'events' | 'nodes';

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the model keeps any kind of object
export type Json = any;

/** With no `before` the object is new, and with no `after` it is gone. */
export interface Change {
  kind: Kind;
  version: number;
  before?: Json;
  after?: Json;
}

/** Kubernetes's times are whole seconds. */
export const timestamp = (ms: number) => new Date(ms).toISOString().replace(/\.\d+/, '');

export const isFinal = (pod: Json) => ['Failed', 'Succeeded'].includes(pod.status.phase);

/** An object is never changed in place, so whoever holds one has it as it was at its version. */
export class Objects {
  version = 0;
  /** The changes that a new watch can still be told of. */
  history: Change[] = [];
  /** Each is called with every change as it is made, and must not make another at once. */
  readonly watchers = new Set<(change: Change) => void>();
  readonly #kinds: Record<Kind, Map<string, Json>> = {
    pods: new Map(),
    secrets: new Map(),
    services: new Map(),
    events: new Map(),
    nodes: new Map(),
  };

  constructor(readonly clock: Clock) {}

  get(kind: Kind, name: string): Json {
    return this.#kinds[kind].get(name);
  }

  all(kind: Kind): Json[] {
    return [...this.#kinds[kind].values()];
  }

  create(kind: Kind, object: Json): Json {
    return this.#put(kind, merged(object, { metadata: { uid: `uid-${this.version + 1}` } }));
  }

  /** A merge patch. One that changes nothing makes no version. */
  patch(kind: Kind, name: string, patch: Json): Json {
    const before = this.get(kind, name);
    const after = merged(before, patch);
    return isDeepStrictEqual(before, after) ? before : this.#put(kind, after);
  }

  /** Changes a pod's status. Conditions are merged by type, so those that others wrote stay. */
  patchStatus(name: string, { conditions = [], ...rest }: Json): void {
    const byType = new Map<string, Json>();
    for (const old of this.get('pods', name).status.conditions ?? []) byType.set(old.type, old);
    for (const condition of conditions) {
      const old = byType.get(condition.type);
      const lastTransitionTime =
        old?.status === condition.status ? old.lastTransitionTime : timestamp(this.clock.now());
      byType.set(condition.type, merged({ lastTransitionTime }, condition));
    }
    this.patch('pods', name, { status: { ...rest, conditions: [...byType.values()] } });
  }

  /** A pod that may be running is only marked, for its kubelet. A repeat can only shorten its grace. */
  delete(kind: Kind, name: string, graceSeconds?: number): void {
    const object = this.get(kind, name);
    const graceful = kind === 'pods' && object.spec.nodeName && !isFinal(object);
    const grace = graceful ? (graceSeconds ?? object.spec.terminationGracePeriodSeconds ?? 30) : 0;
    const { deletionTimestamp, deletionGracePeriodSeconds: earlier } = object.metadata;
    if (kind === 'pods' && grace < (earlier ?? Infinity)) {
      const began = earlier ? Date.parse(deletionTimestamp) - earlier * 1000 : this.clock.now();
      const metadata = {
        deletionTimestamp: timestamp(began + grace * 1000),
        deletionGracePeriodSeconds: grace,
      };
      this.patch(kind, name, { metadata });
    }
    if (grace > 0) return;
    const before = this.get(kind, name);
    this.#kinds[kind].delete(name);
    this.#announce({ kind, version: ++this.version, before });
  }

  #put(kind: Kind, object: Json): Json {
    const after = merged(object, { metadata: { resourceVersion: `${++this.version}` } });
    const before = this.get(kind, after.metadata.name);
    this.#kinds[kind].set(after.metadata.name, after);
    this.#announce({ kind, version: this.version, before, after });
    return after;
  }

  #announce(change: Change): void {
    this.history.push(change);
    for (const watcher of this.watchers) watcher(change);
  }
}

/** By RFC 7386: maps are merged, `null` removes, and anything else replaces. */
export function merged(target: Json, patch: Json): Json {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = merged(result[key], value);
  }
  return result;
}
