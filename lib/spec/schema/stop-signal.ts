// The key `stop.signal`, which is stored as a signal's name without SIG.
import { STOP_SIGNALS, type StopSignal } from '../spec.ts';
import { quote } from '../wording.ts';
import { typed, value } from './values.ts';

export const stopSignal = value<StopSignal>(
  { type: 'string', enum: STOP_SIGNALS.flatMap((name) => [name, `SIG${name}`]) },
  (input, refuse) => {
    const name = typed(input).toUpperCase().replace(/^SIG/, '');
    const signal = STOP_SIGNALS.find((each) => each === name);
    if (signal) return signal;
    return refuse(`must be one of ${STOP_SIGNALS.join(', ')}, not ${quote(input)}.${hintOn(name)}`);
  },
);

function hintOn(name: string): string {
  if (name === 'KILL' || name === '9') return ' To kill at once, set stop.grace to 0s.';
  return /^\d+$/.test(name) ? " Give the signal's name, as numbers differ between systems." : '';
}
