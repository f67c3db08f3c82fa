// Looks up what a user has named, or refuses with the nearest thing that exists.
import { jsonPointer, Problem } from '../../protocol/problem.ts';
import { nearest } from '../../spec/nearest.ts';
import type { Instance, Role } from '../model/records.ts';
import type { State } from '../model/state.ts';

type Path = (string | number)[];

/** `path` is where the name stands in the body. With none, it came in the URL. */
export function knownRole(state: State, name: string, path?: Path): Role {
  if (state.roleSpec(name)) return state.must('roles', name);
  const roles = Object.keys(state.spec.roles);
  const near = nearest(name, roles);
  const help = near ? `Did you mean "${near}"?` : `Its roles are ${roles.join(', ')}.`;
  throw refusal(`${state.app.name} has no role "${name}". ${help}`, path);
}

export function knownInstance(state: State, name: string, path?: Path): Instance {
  const instance = state.get('instances', name);
  if (instance && (instance.wanted || !path)) return instance;
  throw refusal(`${state.app.name} has no instance "${name}".`, path);
}

export function refusal(detail: string, path?: Path): Problem {
  if (!path) return new Problem('not-found', detail);
  return new Problem('invalid-change', detail, [{ pointer: jsonPointer(path), detail }]);
}

export function requireApp(state: State, name: string): void {
  if (!state.exists) throw new Problem('not-found', `There is no app named "${name}".`);
}

export function requireRun({ app }: State, run: string): void {
  if (run === app.run) return;
  throw new Problem('wrong-run', `The run of ${app.name} is ${app.run}, not ${run}.`);
}
