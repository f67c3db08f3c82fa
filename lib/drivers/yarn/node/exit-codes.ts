// Some exit codes mean something to YARN, so a container's script never passes those on. It exits with
// a stand-in for each, which the sidecar turns back.
import type { Marks } from './marks.ts';

/** What an NM with recovery reports for a container that it finds gone, as after a reboot. */
export const NOT_REACQUIRED = 154;

/**
 * The LinuxContainerExecutor takes these for faults of its own setuid binary, and marks the node
 * unhealthy until its NM restarts. Only Hadoop 2.10 does so for 33 to 37.
 */
const EXECUTOR_FAULTS = [22, 24, 33, 34, 35, 36, 37];

/** Running containers depend on this order, so a code may only be added at the end. */
const RESERVED = [...EXECUTOR_FAULTS, NOT_REACQUIRED];

/** The stand-ins start here, past the usual signals' codes, where programs hardly ever exit. */
const FIRST_STAND_IN = 192;

/** The settings with which hooks.sh replaces those codes. */
export const EXIT_SETTINGS = { reserved_codes: RESERVED.join(' '), first_stand_in: FIRST_STAND_IN };

/**
 * Returns the code that the program really exited with. It may itself exit with a stand-in's
 * number, and then there is no mark. If the NM cannot be asked, the replaced code is by far the
 * likelier.
 */
export function programsCode(status: number, marks?: Marks): number {
  const replaced = RESERVED[status - FIRST_STAND_IN];
  return replaced === undefined || marks?.has('code-replaced') === false ? status : replaced;
}
