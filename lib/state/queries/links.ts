// The links between an instance and its container. An instance may have no container, but a link
// that leads to no row is a broken invariant, and throws.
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
