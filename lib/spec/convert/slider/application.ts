// Converts an Apache Slider application: its resources.json, and perhaps its appConfig.json.
import { MAX_ROLES } from '../../schema/limits.ts';
import type { SpecDocument } from '../../schema/parse.ts';
import { PLACEHOLDER } from '../../schema/placeholder.ts';
import { NAME } from '../../spec.ts';
import { Derived, settle } from '../sketch.ts';
import type { Field } from '../field.ts';
import { convertAppConfig } from './app-config.ts';
import { KEY } from './keys.ts';
import { checkResourceKeys, convertResources } from './resources.ts';
import { integer, readTree } from './tree.ts';

/**
 * Returns the document, or undefined after errors. Each command is a placeholder, as Slider's are
 * in its package.
 */
export function convertSlider(
  resources: Field,
  appConfig: Field | undefined,
  givenName: string | undefined,
): SpecDocument | undefined {
  const tree = readTree(resources);
  const { global, components } = tree;
  const list = resources.get('components');
  if (components.size === 0 || components.size > MAX_ROLES) {
    list.refuse(
      `must have from 1 to ${MAX_ROLES} components besides the application master, not ${components.size}.`,
    );
    return undefined;
  }
  if (![...components].every(([role, component]) => component.fitsName(role))) return undefined;
  checkResourceKeys(tree);
  if (tree.credentials.used) {
    tree.credentials.lose('this is carried over only from appConfig.json. Move it there.');
  }

  const name = givenName ?? nameAfterRole(components);
  if (!givenName) {
    resources.note(`Slider's files name no app, so this one is "${name}". Choose with --name.`);
  }
  const added = appConfig && convertAppConfig(readTree(appConfig), [...components.keys()], name);
  const roles = [...components].map(([role, component]) => {
    const sketch = { command: PLACEHOLDER, ...convertResources(component, global) };
    return [role, new Derived({ ...sketch, ...added?.get(role) }, component)];
  });
  return settle({ name, roles: new Derived(Object.fromEntries(roles), list) }, resources);
}

/**
 * Names an app after its role with the first priority. With one fixed name, each converted app
 * would replace the last.
 */
function nameAfterRole(components: Map<string, Field>): string {
  const [first] = [...components]
    .filter(([role]) => NAME.test(role.toLowerCase()))
    .map(([role, component]) => ({ role, rank: integer(component.get(KEY.priority)) ?? Infinity }))
    .sort((a, b) => a.rank - b.rank || (a.role < b.role ? -1 : 1));
  return first?.role.toLowerCase() ?? 'app';
}
