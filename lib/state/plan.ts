// What a change of spec amounts to, in words.
import type { Plan } from '../protocol/api.ts';
import { bytesOf } from '../spec/file-content.ts';
import { formatSpec } from '../spec/schema.ts';
import { sha256 } from '../spec/sha256.ts';
import type { Spec } from '../spec/spec.ts';
import { instances } from './groups.ts';
import { nameOf } from './names.ts';
import type { Role } from './records.ts';
import { editionOf } from './roll-view.ts';
import type { State } from './state.ts';

/** Of one role: in a plan's list, and in its sentence. */
const MAX_NAMED_RESTARTS = 100;
const NAMED_IN_WORDS = 10;

/** Enough of a checksum to tell two versions of a file apart. */
const SHOWN_DIGITS = 12;

/** Key by key, with the values as a user would write them. */
export function differences(old: Spec, spec: Spec): Plan['changes'] {
  return [...compare([], formatSpec(old), formatSpec(spec))];
}

function* compare(path: string[], from: unknown, to: unknown): Generator<Plan['changes'][number]> {
  // The first file of a role gets a line of its own, as later ones do.
  const none = withinFiles(path)?.length === 0 ? {} : undefined;
  const [before, after] = [asMap(from ?? none), asMap(to ?? none)];
  if (before && after) {
    for (const key of new Set([...before.keys(), ...after.keys()])) {
      yield* compare([...path, key], before.get(key), after.get(key));
    }
  } else if (JSON.stringify(from) !== JSON.stringify(to)) {
    // Both versions of a text are given whole, for the reader to compare.
    const edited = withinFiles(path)?.[1] === 'text' && from !== undefined && to !== undefined;
    const shown = edited ? { from, to } : { from: brief(path, from), to: brief(path, to) };
    yield { key: path.join('.'), ...shown };
  }
}

/** The value, with the size and checksum of each file in place of its content. */
function brief(path: string[], value: unknown): unknown {
  const map = asMap(value);
  if (map)
    return Object.fromEntries([...map].map(([key, each]) => [key, brief([...path, key], each)]));
  const key = withinFiles(path)?.[1];
  const bytes = key && bytesOf({ [key]: value });
  return bytes ? `${bytes.length} bytes, sha256 ${sha256(bytes).slice(0, SHOWN_DIGITS)}` : value;
}

/** What follows `files` in a path that leads there: a file's name, and then one of its keys. */
function withinFiles(path: string[]): string[] | undefined {
  const [first, ...rest] = path[0] === 'roles' ? path.slice(2) : path;
  return first === 'files' ? rest : undefined;
}

function asMap(value: unknown): Map<string, unknown> | undefined {
  const isMap = typeof value === 'object' && value !== null && !Array.isArray(value);
  return isMap ? new Map(Object.entries(value)) : undefined;
}

export function effectsOf(before: State, after: State): Pick<Plan, 'effects' | 'restarts'> {
  const plan = { effects: [] as string[], restarts: [] as string[] };
  if (!after.active) {
    const changed = after.app.revision !== before.app.revision;
    if (changed) plan.effects.push('The app is not running: this takes effect when it is started.');
    return plan;
  }
  for (const role of after.roles) {
    const { name, desired, template, roll } = role;
    const [old, spec] = [before.get('roles', name), after.roleSpec(name)];
    const say = (words: string): unknown => plan.effects.push(`Role ${name} ${words}.`);
    if (!old) say(`is added, with ${desired} instance${desired === 1 ? '' : 's'}`);
    else if (!spec && before.roleSpec(name)) say('drains');
    if (!old || !spec) continue;
    if (old.desired !== desired) say(`goes from ${old.desired} to ${desired} instances`);
    if (old.roll?.paused && !roll?.paused) say('goes on with its paused update');
    if (old.template === template) continue;

    const { names, count } = restartsOf(after, role);
    plan.restarts.push(...names);
    const more = count > NAMED_IN_WORDS ? ` and ${count - NAMED_IN_WORDS} more` : '';
    const which = names.slice(0, NAMED_IN_WORDS).join(', ') + more;
    if (count > 0) say(`restarts, ${spec.update.batch} at a time: ${which}`);
  }
  return plan;
}

/** The review has yet to remove the highest indexes of a role that shrinks. */
function restartsOf(state: State, role: Role): { names: string[]; count: number } {
  const edition = editionOf(role);
  const names: string[] = [];
  let [count, seen] = [0, 0];
  for (const instance of state.members(instances.wanted(role.name))) {
    if (seen++ === role.desired) break;
    const { launch, release } = state.get('containers', instance.container ?? '') ?? {};
    if (!launch || release || launch.template === edition) continue;
    if (count++ < MAX_NAMED_RESTARTS) names.push(nameOf(instance));
  }
  return { names, count };
}
