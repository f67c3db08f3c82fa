// The one source of a driver's time. A driver takes it as an option and hands it to all its parts.
import { type Clock, systemClock } from '../../base/clock.ts';

/** `now` gives dates, for events and records. Waits and deadlines are measured with `elapsed`. */
export interface DriverClock extends Clock {
  /**
   * Milliseconds since some moment in the past, so never negative. Setting the machine's date does
   * not move it, so that a step of the date neither cuts a wait short nor draws it out.
   */
  elapsed(): number;
}

/** The default of every driver. */
export const machineClock: DriverClock = { ...systemClock, elapsed: () => performance.now() };
