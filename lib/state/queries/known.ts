// Looks up what a user has named, or refuses with the nearest thing that exists.
import { jsonPointer, Problem } from '../../protocol/problem.ts';
import { nearest } from '../../spec/nearest.ts';
import type { Instance, Role } from '../model/records.ts';
import type { State } from '../model/state.ts';

type Path = (string | number)[];

/**
 * Returns the role that a user has named, or refuses. `path` is where the name stands in the body.
 * With none, it came in the URL.
 */
export function knownRole(state: State, name: string, path?: Path): Role {
  if (state.roleSpec(name)) return state.must('roles', name);
  const roles = Object.keys(state.spec.roles);
  const near = nearest(name, roles);
  const help = near ? `Did you mean "${near}"?` : `Its roles are ${roles.join(', ')}.`;
  throw refusal(`${state.app.name} has no role "${name}". ${help}`, path);
}

/**
 * Returns the instance that a user has named, or refuses. A URL may name one that has been removed,
 * and a body may not.
 */
export function knownInstance(state: State, name: string, path?: Path): Instance {
  const instance = state.get('instances', name);
  if (instance && (instance.wanted || !path)) return instance;
  throw refusal(`${state.app.name} has no instance "${name}".`, path);
}

/**
 * Returns the error for a bad value at `path` in the body or, with no path, for a name in the URL.
 */
export function refusal(detail: string, path?: Path): Problem {
  if (!path) return new Problem('not-found', detail);
  return new Problem('invalid-change', detail, [{ pointer: jsonPointer(path), detail }]);
}

/** Refuses a call for an app that does not exist. */
export function requireApp(state: State, name: string): void {
  if (!state.exists) throw new Problem('not-found', `There is no app named "${name}".`);
}

/** Refuses a call for any run but the current one. */
export function requireRun({ app }: State, run: string): void {
  if (run === app.run) return;
  throw new Problem('wrong-run', `The run of ${app.name} is ${app.run}, not ${run}.`);
}
