// The gang's pass and its timers. How a gang forms and stops is in `actions/gang.ts`.
import { backoffAfter } from '../actions/failures.ts';
import { steerGang } from '../actions/gang.ts';
import { GANG_RETRY_MS } from '../model/limits.ts';
import { timeoutOf } from '../queries/gang/holds.ts';
import { gangOf } from '../queries/gang/members.ts';
import type { Pass, Timer } from './pass.ts';
import { earlier, putBack } from './timers.ts';

/** A gang that is forming gives its containers back at `gang.timeout`, and later asks again. */
const formingTimer: Timer = {
  due: (draft) => earlier(timeoutOf(draft), gangOf(draft)?.retryAt),
  *limits(state) {
    if (!state.spec.gang) return;
    yield {
      dueAt: timeoutOf(state),
      spanMs: state.spec.gang.timeout,
      renew: (draft, _, holdingAt) => draft.patch('gang', '', { holdingAt }),
    };
  },
  afterStepBack(draft) {
    const gang = draft.get('gang', '');
    if (!gang) return;
    const specs = Object.values(draft.spec.roles);
    const backoffs = specs.map((spec) => backoffAfter(spec, gang.shortLives ?? 0));
    const spans = { holdingAt: 0, retryAt: Math.max(GANG_RETRY_MS, ...backoffs) };
    draft.patch('gang', '', putBack(draft, gang, spans));
  },
};

/** Moves the gang between forming, running and stopping. A failure may end the run here. */
export const gangPass: Pass = { during: 'active', run: steerGang, timers: [formingTimer] };
