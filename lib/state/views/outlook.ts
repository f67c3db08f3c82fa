// What each reply to an RM says besides its commands.
import type { EventsReply } from '../../protocol/rm.ts';
import { instances, strikes } from '../model/indexes.ts';
import type { State } from '../model/state.ts';
import { progressOf } from './status.ts';

/**
 * Returns the run's progress, whether it needs reports of all hosts, and how often it wants
 * workers' progress.
 */
export function outlookOf(state: State): Pick<EventsReply, 'progress' | 'allHosts' | 'progressMs'> {
  const roles = Object.values(state.spec.roles);
  // An instance that is to leave a host asks for the others by name.
  const leaving = state.count(instances.leaving()) + state.count(strikes.exceeded()) > 0;
  const allHosts =
    leaving ||
    roles.some(
      ({ placement, slow }) =>
        placement.spread || placement.label !== undefined || slow.mode === 'act',
    );
  const progressMs = Math.min(...roles.map(({ slow }) => slow.window));
  return { progress: progressOf(state), allHosts, progressMs };
}
