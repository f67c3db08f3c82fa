// Converts a Hadoop YARN Services spec, a "Yarnfile", into a Herdwick document.
import { MAX_ROLES } from '../../schema/limits.ts';
import type { SpecDocument } from '../../schema/parse.ts';
import { toNumber } from '../../schema/values.ts';
import { quote } from '../../wording.ts';
import { Derived, settle } from '../sketch.ts';
import type { Field } from '../field.ts';
import {
  checkShared,
  convertComponent,
  isInclusion,
  QUICKLINKS,
  SHARED_KEYS,
} from './component.ts';

/** These describe a service, or report on a running one. */
const METADATA = [
  'version',
  'description',
  'id',
  'state',
  'launch_time',
  'number_of_running_containers',
];

const LOST = {
  dependencies: 'an app cannot wait for another app. Remove this, and start the other one first.',
  quicklinks: QUICKLINKS,
  kerberos_principal: 'an app cannot have a Kerberos principal of its own. Remove it.',
  docker_client_config:
    "a registry's credentials cannot be given. Remove it, and log the hosts in to the registry.",
};

/**
 * Returns the document, and reports errors and losses to the file's `Source`. `givenName` replaces
 * the file's own name.
 */
export function convertYarnfile(service: Field, givenName?: string): SpecDocument | undefined {
  service.expectKeys(
    ['name', 'components', 'queue', 'lifetime', ...SHARED_KEYS, ...METADATA],
    LOST,
  );
  checkShared(service);

  const lifetime = service.get('lifetime');
  const unlimited = (toNumber(lifetime.value) ?? 1) <= 0;
  const queue = service.get('queue');
  const name = service.get('name');
  if (!givenName && !name.used) {
    name.refuse('is missing from this Yarnfile. Add it, or use `herdwick convert --name`.');
  }
  if (!givenName && !name.fitsName()) return undefined;
  const roles = convertComponents(service, givenName ?? name.text);
  // With no roles there is an error already, and the schema's would speak of our keys.
  if (roles.size === 0) return undefined;
  const sketch = {
    name: givenName ?? name,
    queue: queue.used ? queue : undefined,
    lifetime: new Derived(unlimited ? undefined : lifetime.seconds(), lifetime),
    roles: new Derived(Object.fromEntries(roles), service.get('components')),
  };
  return settle(sketch, service);
}

function convertComponents(service: Field, app: string): Map<string, Derived> {
  const roles = new Map<string, Derived>();
  const list = service.get('components');
  if (!Array.isArray(list.value)) {
    list.refuse('must be a list, as in "components": [{ "name": "web", ... }].');
    return roles;
  }
  const components = list.items();
  if (components.length === 0 || components.length > MAX_ROLES) {
    list.refuse(`must list from 1 to ${MAX_ROLES} components, not ${components.length}.`);
    return roles;
  }
  const including = components.some(isInclusion);
  for (const component of components) {
    if (isInclusion(component)) {
      checkShared(component);
      continue;
    }
    if (including && !component.get('launch_command').given && !component.get('artifact').used) {
      component.lose('this changes a component of an included service. Write it out in full.');
      continue;
    }
    const name = component.get('name');
    if (!name.fitsName()) continue;
    const role = convertComponent(component, service, app);
    if (!name.text) name.refuse('is missing. Give each component a name.');
    else if (roles.has(name.text)) name.refuse(`${quote(name.text)} is used twice. Rename one.`);
    else roles.set(name.text, new Derived(role, name));
  }
  if (including && roles.size === 0) {
    list.refuse('this Yarnfile only includes other services. Convert their Yarnfiles instead.');
  }
  return roles;
}
