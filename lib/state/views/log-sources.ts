// Which containers a reader of logs should read next.
import { MAX_LOG_CONTAINERS, type Stream } from '../../protocol/logs.ts';
import { Problem } from '../../protocol/problem.ts';
import { instances } from '../model/indexes.ts';
import { nameOf } from '../model/names.ts';
import type { Container, Instance } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { knownInstance, knownRole } from '../queries/known.ts';
import { attemptsOf, walk } from './lists.ts';

/** A stream has none while its tail has yet to be read. */
type Offsets = Partial<Record<Stream, number>>;

/** How far a reader has got with one instance. */
export interface LogPosition extends Offsets {
  instance: string;
  attempt: number;
}

interface Source {
  instance: string;
  attempt: number;
  container: string;
  host?: string;
  /** Where to read from. A reader that has just come has no offsets, and gets the tail. */
  from?: Offsets;
  /** A later attempt has been launched, which is read once this one is drained. */
  superseded: boolean;
}

interface Selection {
  instance?: string;
  role?: string;
  container?: string;
}

/** One container for each selected instance, so that a follower misses no attempt's output. */
export function logSources(
  state: State,
  selection: Selection,
  positions?: LogPosition[],
): { sources: Source[]; omitted: number } {
  const only = selection.container && knownContainer(state, selection.container);
  const { chosen, omitted } = select(state, only ? { instance: only.instance } : selection);

  const sources = chosen.flatMap((each): Source[] => {
    const instance = nameOf(each);
    const launched = only ? [only] : [...attemptsOf(state, each)].filter(({ launch }) => launch);
    const position = positions?.find((p) => p.instance === instance);
    const unread = launched.findLast(({ attempt = 0 }) => attempt >= (position?.attempt ?? 0));
    const container = positions ? unread : launched[0];
    if (!container) return [];

    const { id, host, attempt = 0 } = container;
    const { stdout, stderr } = position?.attempt === attempt ? position : { stdout: 0, stderr: 0 };
    const from = positions && { stdout, stderr };
    return [
      { instance, attempt, container: id, host, from, superseded: container !== launched[0] },
    ];
  });
  return { sources, omitted };
}

function select(state: State, selection: Selection): { chosen: Instance[]; omitted: number } {
  const { instance, role } = selection;
  if (instance) return { chosen: [knownInstance(state, instance)], omitted: 0 };
  const roles = role ? [knownRole(state, role)] : state.roles;
  const chosen: Instance[] = [];
  for (const [, each] of walk(state, instances.present, { role: role || undefined })) {
    if (chosen.push(each) === MAX_LOG_CONTAINERS) break;
  }
  const all = roles.reduce((sum, { name }) => sum + state.count(instances.present(name)), 0);
  return { chosen, omitted: all - chosen.length };
}

function knownContainer(state: State, id: string): Container {
  const container = state.get('containers', id);
  if (container?.instance && state.get('instances', container.instance)) return container;
  throw new Problem(
    'not-found',
    `No instance of ${state.app.name} has had a container "${id}" lately.`,
  );
}
