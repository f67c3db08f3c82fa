import type { Outlook } from '../../protocol/driver.ts';
import type { State } from '../state.ts';
import { progressOf } from './status.ts';

export function outlookOf(state: State): Outlook {
  const allHosts = Object.values(state.spec.roles).some(
    ({ placement }) => placement.spread || placement.label !== undefined,
  );
  return { progress: progressOf(state), allHosts };
}
