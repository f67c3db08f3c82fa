// Converts Docker's options. They stay in `env`, from which the YARN driver passes them to the
// runtime.
import { toBoolean } from '../../schema/values.ts';
import { substitute } from '../env.ts';
import type { Field } from '../field.ts';
import type { Variables } from './variables.ts';

/** The prefix of the variables that configure YARN's container runtime. */
export const RUNTIME = 'YARN_CONTAINER_RUNTIME_';
/** The property that names the Docker network. */
export const NETWORK_PROPERTY = 'docker.network';

const DOCKER = `${RUNTIME}DOCKER_`;
const [TYPE, IMAGE] = [`${RUNTIME}TYPE`, `${DOCKER}IMAGE`];

/**
 * If this variable is true, the image's entry point runs, and the command is its arguments with
 * commas between.
 */
export const ENTRY_POINT = `${DOCKER}RUN_OVERRIDE_DISABLE`;

/** The driver refuses any other value, as YARN puts it in a script unescaped. */
const PASSABLE = /^[\w.,:/@+=-]*$/;

const NO_IMAGE = 'this is for a Docker image, and the component has none. Remove it.';

/**
 * Returns the image that the runtime's own variables name, for a component with no Docker artifact.
 */
export function imageInEnv(env: Map<string, Field>): Field | undefined {
  return env.get(TYPE)?.constant === 'DOCKER' ? env.get(IMAGE) : undefined;
}

/**
 * Returns the env entries for a component's options. As in YARN, an option with a key of its own
 * wins over the variable.
 */
export function convertDockerOptions(
  { env, known }: Variables,
  { image, network, privileged }: { image?: Field; network: Field; privileged: Field },
): Record<string, string> {
  const given = [...env].filter(([name]) => name.startsWith(RUNTIME));
  if (network.used) given.push([`${DOCKER}CONTAINER_NETWORK`, network]);
  if (privileged.used && toBoolean(privileged.value) !== false) {
    given.push([`${DOCKER}RUN_PRIVILEGED_CONTAINER`, privileged]);
  }
  const options = new Map<string, string>();
  for (const [name, field] of given) {
    const value = substitute(field.text, (written, braced) => known.get(braced ?? '') ?? written);
    field.source.spend(name.length + value.length);
    if (!image) field.lose(NO_IMAGE);
    else if (field === image || (name === TYPE && field.constant === 'DOCKER')) continue;
    else if (name === ENTRY_POINT)
      field.note("the command runs in place of an image's entry point.");
    else if (name === IMAGE) field.note('ignored: the artifact names the image.');
    else if (!name.startsWith(DOCKER)) field.lose("only Docker's runtime is supported. Remove it.");
    else if (!PASSABLE.test(value) || !/^\w+$/.test(name)) {
      field.lose('an option for Docker may have only letters, digits and _ . , : / @ + = -.');
    } else {
      field.note('is kept in env, where only the YARN driver acts on it.');
      options.set(name, value);
    }
  }
  return Object.fromEntries(options);
}
