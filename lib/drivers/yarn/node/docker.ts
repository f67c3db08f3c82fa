// What makes YARN run a container in an image. These are the only words of the user's that go into
// the script that YARN writes and serves, so they are held to characters that no shell acts on.
import type { CommandOf } from '../../../protocol/rm.ts';

const DOCKER = 'YARN_CONTAINER_RUNTIME_DOCKER_';
const INERT = /^[\w.,:/@+=-]*$/;

/**
 * Returns the variables for YARN's Docker runtime, or none without an image. `dataDir` is mounted
 * whole, as a mount's source has to exist before the script can make any.
 */
export function dockerVariables(
  { image, env, data }: CommandOf<'launch'>,
  dataDir: string,
): Record<string, string> {
  if (image === undefined) return {};
  const mounts = [env[`${DOCKER}MOUNTS`], data && `${dataDir}:${dataDir}:rw`].filter(Boolean);
  const variables = {
    // Peers reach a container at its node's address.
    [`${DOCKER}CONTAINER_NETWORK`]: 'host',
    ...Object.fromEntries(Object.entries(env).filter(([name]) => name.startsWith(DOCKER))),
    ...(mounts.length > 0 && { [`${DOCKER}MOUNTS`]: mounts.join() }),
    YARN_CONTAINER_RUNTIME_TYPE: 'docker',
    [`${DOCKER}IMAGE`]: image,
    // The image's own entry point would take the supervisor's place.
    [`${DOCKER}RUN_OVERRIDE_DISABLE`]: 'false',
  };
  for (const [name, value] of Object.entries(variables)) {
    if (/^\w+$/.test(name) && INERT.test(value)) continue;
    const what = name === `${DOCKER}IMAGE` ? 'The image' : name;
    throw new Error(`${what} may hold only letters, digits and _ . , : / @ + = - on YARN.`);
  }
  return variables;
}
