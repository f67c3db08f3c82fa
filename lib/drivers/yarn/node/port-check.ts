// YARN does not book ports, so only the node can tell that one is taken. The wrapper then ends
// before the program runs, with a code and a line that together no program gives by accident.
import type { CommandOf } from '../../../protocol/rm.ts';
import { portVariable } from '../../../spec/spec.ts';
import { quoted } from '../../shell.ts';

/** Linux's number for EADDRINUSE. */
const PORT_TAKEN_CODE = 98;

export const preamble = (container: string): string => `herdwick: ${container} did not start. `;

export function portNumber({ env, ports }: CommandOf<'launch'>, name: string): number | undefined {
  const fixed = ports.filter((port) => typeof port !== 'string').find((port) => port.name === name);
  const number = Number(env[portVariable(name)] ?? fixed?.port);
  return Number.isInteger(number) && number > 0 ? number : undefined;
}

export function portNames({ ports }: CommandOf<'launch'>): string[] {
  return ports.map((port) => (typeof port === 'string' ? port : port.name));
}

/** A word of bash for where peers reach the container. */
export function addressWord({ env }: CommandOf<'launch'>): string {
  return env.HERDWICK_ADDRESS ? quoted(env.HERDWICK_ADDRESS) : '"$NM_HOST"';
}

/**
 * A port is taken if a probe of it would connect, which would also make the container ready in
 * error. /proc/net/tcp cannot tell that: it lists addresses, and bash cannot resolve a host's name.
 */
export function portChecks(launch: CommandOf<'launch'>, container: string): string {
  return portNames(launch)
    .flatMap((name) => {
      const port = portNumber(launch, name);
      if (port === undefined) return [];
      const words = quoted(`${preamble(container)}Port ${port} (${name}) is taken on its node.`);
      const refuse = `echo ${words} >&3; exit ${PORT_TAKEN_CODE}`;
      return `if hw_check hw_connect ${addressWord(launch)} ${port}; then ${refuse}; fi`;
    })
    .join('\n');
}

/** What the wrapper said, if this is how a port check ends. */
export function takenPort(container: string, exitCode: number, stderr = ''): string | undefined {
  const start = preamble(container);
  if (exitCode !== PORT_TAKEN_CODE || !stderr.startsWith(start)) return undefined;
  return stderr.slice(start.length);
}
