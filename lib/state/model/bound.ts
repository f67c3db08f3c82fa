// Tells the containers that belong to an instance from those that do not.
import type { Container } from './records.ts';

/** A container that was granted for an instance. A surplus container is not bound. */
export type BoundContainer = Container & Required<Pick<Container, 'instance' | 'role' | 'host'>>;

/** Returns a container that the caller knows to be bound, and throws if it is not. */
export function asBound(container: Container): BoundContainer {
  const { id, instance, role, host } = container;
  if (instance === undefined || role === undefined || host === undefined) {
    throw new Error(`Broken state: container "${id}" belongs to no instance.`);
  }
  return container as BoundContainer;
}
