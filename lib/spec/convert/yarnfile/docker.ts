/** Docker's options. They stay in `env`, from which the YARN driver passes them to the runtime. */
import { toBoolean } from '../../schema/values.ts';
import { substitute } from '../env.ts';
import type { Field } from '../field.ts';
import type { Variables } from './variables.ts';

export const RUNTIME = 'YARN_CONTAINER_RUNTIME_';
export const NETWORK_PROPERTY = 'docker.network';

const DOCKER = `${RUNTIME}DOCKER_`;
const [TYPE, IMAGE] = [`${RUNTIME}TYPE`, `${DOCKER}IMAGE`];

/** If true the image's entry point runs, and the command is its arguments with commas between. */
export const ENTRY_POINT = `${DOCKER}RUN_OVERRIDE_DISABLE`;

/** The driver refuses any other value, as YARN puts it in a script unescaped. */
const PASSABLE = /^[\w.,:/@+=-]*$/;

const NO_IMAGE = 'this is for a Docker image, and the component has none. Remove it.';

/** A component with no Docker artifact may name an image in the runtime's own variables. */
export function imageInEnv(env: Map<string, Field>): Field | undefined {
  return env.get(TYPE)?.constant === 'DOCKER' ? env.get(IMAGE) : undefined;
}

/** The env entries for the component's options. Those with keys of their own win, as in YARN. */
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
