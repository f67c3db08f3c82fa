// What an RM needs in order to take up a run that another began.
import type { ResumeReply } from '../../protocol/rm.ts';
import { isJob } from '../../spec/spec.ts';
import { containers } from '../model/indexes.ts';
import type { State } from '../model/state.ts';

/** What an RM that takes a run up is told of it, besides the checkpoint. */
export function resumptionOf(state: State): Omit<ResumeReply, 'checkpoint' | 'next'> {
  return {
    queue: state.spec.queue,
    hasService: !Object.values(state.spec.roles).every(isJob),
    hasContainers: state.count(containers.live()) > 0,
  };
}
