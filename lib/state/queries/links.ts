// The links between instances and their containers, and counts by how far those have got. An
// instance may have no container, but a link that leads to no row is a broken invariant, and throws.
import { containers, type Index, instances } from '../model/indexes.ts';
import { asBound } from '../model/invariants.ts';
import type { Container, Instance } from '../model/records.ts';
import type { State } from '../model/state.ts';

/** Returns the instance's live container, or `undefined` while it has none. */
export function containerOf(state: State, { container }: Instance): Container | undefined {
  return container === undefined ? undefined : state.must('containers', container);
}

/** Returns the instance of a live container. It throws for a surplus one, which has none. */
export function instanceOf(state: State, container: Container): Instance {
  return state.must('instances', asBound(container).instance);
}

/** The state of an instance's container, or that the instance has succeeded and needs none. */
export type Stage = Container['state'] | 'succeeded';

/** Counts the role's instances that are at any of these stages. */
export function countOf(state: State, role: string, ...stages: Stage[]): number {
  const indexOf = (stage: Stage): Index =>
    stage === 'succeeded' ? instances.succeeded(role) : containers.inState(role, stage);
  return stages.reduce((sum, stage) => sum + state.count(indexOf(stage)), 0);
}
