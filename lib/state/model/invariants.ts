// Reads what is optional in a record but that the caller knows to be there. Each throws if it is not.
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

/**
 * Returns a field that is optional in its record, but that the row's index guarantees. If it is
 * missing the state is broken, and going on with a default would hide that.
 */
export function required<T>(value: T | undefined, row: string, what: string): T {
  if (value === undefined) throw new Error(`Broken state: "${row}" has no ${what}.`);
  return value;
}
