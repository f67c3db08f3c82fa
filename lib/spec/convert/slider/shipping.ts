// Converts the package and the credentials that appConfig.json gives to every container.
import { variableNameFault } from '../../schema/fields.ts';
import { isSecretName } from '../../schema/shipping.ts';
import { Derived, type Sketch } from '../sketch.ts';
import type { Field } from '../field.ts';
import { urlOfHadoopPath } from '../hadoop-path.ts';

/** The key of appConfig.json that has the path of the application's package. */
export const PACKAGE = 'application.def';

/** Where Slider unpacks it. */
const PACKAGE_FOLDER = 'app/definition';

/** Returns the `files` that unpack the application's package. */
export function convertPackage(path: Field): Sketch | undefined {
  if (!path.used) return undefined;
  if (path.text.includes('${')) {
    path.lose(
      "a variable in the package's path cannot be filled in here. Write the package's URL.",
    );
    return undefined;
  }
  const from = urlOfHadoopPath(path);
  if (!from) return undefined;
  path.note(
    `is unpacked in ${PACKAGE_FOLDER}. Its scripts do not run: the command takes their place.`,
  );
  return { [PACKAGE_FOLDER]: new Derived({ from, unpack: true }, path) };
}

/**
 * Returns `secrets` for the names that each credential store lists. No message quotes a store or a
 * name, in case one is a password.
 */
export function convertCredentials(credentials: Field): Derived | undefined {
  if (!credentials.used) return undefined;
  const secrets = new Map<string, string>();
  for (const [, store] of credentials.entries()) {
    for (const { text: name } of store.items()) {
      const variable = name.toUpperCase().replace(/\W/g, '_');
      const clashes = (secrets.get(variable) ?? name) !== name;
      if (isSecretName(name) && !variableNameFault(variable) && !clashes)
        secrets.set(variable, name);
      else
        credentials.lose(
          'a name here does not give a secret and a variable of its own. Rename it.',
        );
    }
  }
  credentials.note(
    'each name becomes a secret, in a variable of that name in upper case. The stores are not read: give their values to the driver.',
  );
  return new Derived(Object.fromEntries(secrets), credentials);
}
