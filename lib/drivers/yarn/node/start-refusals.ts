// A node refuses to run a program if it cannot prepare its files or its data folder, or if one of its
// ports is taken, as YARN books none. The script then ends with a code and a line of stderr that
// together no program gives by accident.
import type { Cause } from '../../../protocol/rm.ts';

/** Linux's number for EADDRINUSE. */
const PORT_TAKEN_CODE = 98;

/** EX_CANTCREAT, of sysexits.h. */
const UNPREPARED_CODE = 73;

const CAUSES: Record<number, Cause> = {
  [PORT_TAKEN_CODE]: 'port-taken',
  [UNPREPARED_CODE]: 'start-failed',
};

const preamble = (container: string): string => `herdwick: ${container} did not start. `;

/** Returns the codes and the line with which hooks.sh refuses. */
export function refusalSettings(container: string): Record<string, string | number> {
  return {
    preamble: preamble(container),
    port_taken: PORT_TAKEN_CODE,
    unprepared: UNPREPARED_CODE,
  };
}

/** Returns the cause and the node's words, if this exit code and stderr are those of a refusal. */
export function refusalIn(
  container: string,
  exitCode: number,
  stderr = '',
): { cause: Cause; message: string } | undefined {
  const [cause, start] = [CAUSES[exitCode], preamble(container)];
  const message = stderr.startsWith(start) && stderr.slice(start.length);
  return cause && message ? { cause, message } : undefined;
}
