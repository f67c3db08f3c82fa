// What a change of spec amounts to, in words.
import type { Plan } from '../protocol/api.ts';
import { formatSpec } from '../spec/schema.ts';
import type { Spec } from '../spec/spec.ts';
import { containers } from './groups.ts';
import type { State } from './state.ts';

/** Key by key, with the values as a user would write them. */
export function differences(old: Spec, spec: Spec): Plan['changes'] {
  return [...compare([], formatSpec(old), formatSpec(spec))];
}

function* compare(path: string[], from: unknown, to: unknown): Generator<Plan['changes'][number]> {
  const [before, after] = [asMap(from), asMap(to)];
  if (before && after) {
    for (const key of new Set([...before.keys(), ...after.keys()])) {
      yield* compare([...path, key], before.get(key), after.get(key));
    }
  } else if (JSON.stringify(from) !== JSON.stringify(to)) {
    yield { key: path.join('.'), from, to };
  }
}

function asMap(value: unknown): Map<string, unknown> | undefined {
  const isMap = typeof value === 'object' && value !== null && !Array.isArray(value);
  return isMap ? new Map(Object.entries(value)) : undefined;
}

export function effectsOf(before: State, after: State): string[] {
  if (!after.active) return ['The app is not running: this takes effect when it is started.'];
  return after.roles.flatMap(({ name, desired, template }) => {
    const old = before.get('roles', name);
    if (!old) return `Role ${name} is added, with ${desired} instance${desired === 1 ? '' : 's'}.`;
    if (!after.roleSpec(name)) return before.roleSpec(name) ? `Role ${name} drains.` : [];
    const running = before.count(containers.ofTemplate(name, old.template));
    return [
      old.desired !== desired && `Role ${name} goes from ${old.desired} to ${desired} instances.`,
      old.template !== template &&
        running > 0 &&
        `What role ${name} runs changes. Its running containers (${running}) stay as they are until restarted.`,
    ].filter((effect) => effect !== false);
  });
}
