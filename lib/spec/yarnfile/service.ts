/** Converts a Hadoop YARN Services spec, a "Yarnfile", into a Herdwick document. */
import { MAX_ROLES } from '../limits.ts';
import { formatSpec, parseSpec, type SpecDocument } from '../schema.ts';
import { SpecError, type SpecIssue } from '../spec-error.ts';
import { toNumber } from '../values.ts';
import { quote } from '../wording.ts';
import { checkShared, convertComponent, QUICKLINKS, SHARED_KEYS } from './component.ts';
import { Derived, settle } from './draft.ts';
import { Field, type Findings } from './field.ts';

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
  docker_client_config: 'Docker is not supported yet. Remove it.',
};

/** The document lacks what the losses name. There is none after errors, or if no role is left. */
export function convertYarnfile(input: unknown): Findings & { document?: SpecDocument } {
  const findings: Findings = { errors: [], losses: [], notes: [] };
  const service = new Field(input, [], findings);
  service.expectKeys(
    ['name', 'components', 'queue', 'lifetime', ...SHARED_KEYS, ...METADATA],
    LOST,
  );
  checkShared(service);

  const lifetime = service.get('lifetime');
  const unlimited = (toNumber(lifetime.value) ?? 1) <= 0;
  const queue = service.get('queue');
  const roles = convertComponents(service);
  const { document: draft, originOf } = settle({
    name: service.get('name'),
    queue: queue.used ? queue : undefined,
    lifetime: new Derived(unlimited ? undefined : lifetime.seconds(), lifetime),
    roles: new Derived(Object.fromEntries(roles), service.get('components')),
  });

  let document: SpecDocument | undefined;
  try {
    // With no roles there is a finding already, and the schema's error would speak of our keys.
    if (roles.size > 0) document = formatSpec(parseSpec(draft));
  } catch (error) {
    if (!(error instanceof SpecError)) throw error;
    for (const { path, message } of error.issues) {
      findings.errors.push({ path: originOf(path), message });
    }
  }
  return {
    ...(findings.errors.length === 0 && { document }),
    errors: distinct(findings.errors, ({ path }) => path),
    losses: distinct(findings.losses, (loss) => loss),
    notes: distinct(findings.notes, (note) => note),
  };
}

function convertComponents(service: Field): Map<string, Derived> {
  const roles = new Map<string, Derived>();
  const list = service.get('components');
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
    const role = convertComponent(component, service);
    if (!name.text) name.refuse('is missing. Give each component a name.');
    else if (roles.has(name.text)) name.refuse(`${quote(name.text)} is used twice. Rename one.`);
    else roles.set(name.text, new Derived(role, name));
  }
  return roles;
}

function isInclusion(component: Field): boolean {
  return component.get('artifact').get('type').constant === 'SERVICE';
}

/** What the service sets is read once for each component. The first finding is kept. */
function distinct(issues: SpecIssue[], identify: (issue: SpecIssue) => unknown): SpecIssue[] {
  const seen = new Set<string>();
  return issues.filter((issue) => {
    const key = JSON.stringify(identify(issue));
    return !seen.has(key) && seen.add(key);
  });
}
