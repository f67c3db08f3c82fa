import type { EventsReply } from '../../protocol/rm.ts';
import type { State } from '../state.ts';
import { progressOf } from './status.ts';

export function outlookOf(state: State): Pick<EventsReply, 'progress' | 'allHosts' | 'progressMs'> {
  const roles = Object.values(state.spec.roles);
  const allHosts = roles.some(
    ({ placement, slow }) =>
      placement.spread || placement.label !== undefined || slow.mode === 'act',
  );
  const progressMs = Math.min(...roles.map(({ slow }) => slow.window));
  return { progress: progressOf(state), allHosts, progressMs };
}
