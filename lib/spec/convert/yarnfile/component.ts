// Converts one component of a Yarnfile into a role.
import { Derived, type Sketch } from '../sketch.ts';
import type { Field } from '../field.ts';
import { convertArtifact, INCLUSION } from './artifact.ts';
import { convertDockerOptions, imageInEnv, NETWORK_PROPERTY } from './docker.ts';
import { convertConfigFiles } from './files.ts';
import { convertPlacement } from './placement.ts';
import { checkProperties, convertProperties } from './properties.ts';
import { convertReadiness } from './readiness.ts';
import { variablesOf } from './variables.ts';
import { convertLaunch } from './launch.ts';

/** The keys that a service may give for all of its components. */
export const SHARED_KEYS = ['number_of_containers', 'resource', 'configuration', 'artifact'];

/** The loss of `quicklinks`, which a service and a component may both have. */
export const QUICKLINKS = 'quick links are not supported. Remove them.';

const OWN_KEYS = [
  'name',
  'launch_command',
  'restart_policy',
  'dependencies',
  'readiness_check',
  'placement_policy',
  'run_privileged_container',
];

/** These describe a component, or report on a running one. */
const METADATA = ['version', 'description', 'state', 'containers'];

const LOST = {
  quicklinks: QUICKLINKS,
  decommissioned_instances: 'a spec cannot retire instances by name. Remove this, and use a flex.',
};

const GPU = 'yarn.io/gpu';

/** Returns the role of a component, with what it inherits from its service. */
export function convertComponent(component: Field, service: Field, app: string): Sketch {
  component.expectKeys([...OWN_KEYS, ...SHARED_KEYS, ...METADATA], LOST);
  checkShared(component);

  const inherited = (key: string): Field => component.get(key).or(service.get(key));
  const configured = (owner: Field, key: string): Field => owner.get('configuration').get(key);
  const env = new Map([service, component].flatMap((owner) => configured(owner, 'env').entries()));
  const property = (key: string): Field =>
    configured(component, 'properties').get(key).or(configured(service, 'properties').get(key));
  const variables = variablesOf(app, component.get('name').text, env);
  const { image = imageInEnv(env), files } = convertArtifact(inherited('artifact'));
  const launch = convertLaunch(component, variables, image !== undefined);
  const docker = convertDockerOptions(variables, {
    image,
    network: property(NETWORK_PROPERTY),
    privileged: component.get('run_privileged_container'),
  });
  const fileLists = [service, component].map((owner) => configured(owner, 'files'));
  const instances = inherited('number_of_containers');
  if (!instances.given) instances.refuse('is missing. Say how many containers to run.');
  const restart = component.get('restart_policy');
  if (restart.constant === 'NEVER') {
    restart.note('a failed container fails the app at once, without waiting for the others.');
  }
  const dependencies = component.get('dependencies');
  return {
    command: launch.command,
    env: { ...launch.env, ...docker },
    image,
    files: new Derived(
      convertConfigFiles(fileLists, variables, files),
      configured(component, 'files'),
    ),
    instances,
    resources: convertResource(inherited('resource')),
    restart,
    after: new Derived(convertDependencies(dependencies), dependencies),
    placement: convertPlacement(component.get('placement_policy'), component.get('name').text),
    ...convertReadiness(component.get('readiness_check'), service),
    ...convertProperties(property),
  };
}

/**
 * Returns `after` as a map. YARN waits for a component to be ready, even one that finishes, where
 * our list form would wait for it to succeed.
 */
function convertDependencies(dependencies: Field): Sketch {
  return Object.fromEntries(
    dependencies.items().map((each) => [each.text, new Derived('ready', each)]),
  );
}

/** Finds the losses in the keys that a service and a component have in common. */
export function checkShared(owner: Field): void {
  owner.get('configuration').expectKeys(['properties', 'env', 'files']);
  checkProperties(owner.get('configuration').get('properties'));
  if (isInclusion(owner)) owner.get('artifact').lose(INCLUSION);
}

/** Whether a service or a component only includes another service. */
export function isInclusion(owner: Field): boolean {
  return owner.get('artifact').get('type').constant === 'SERVICE';
}

/** A component's `resource` replaces the service's whole, not key by key. */
function convertResource(resource: Field): Sketch {
  resource.expectKeys(['memory', 'cpus', 'additional'], {
    profile: 'resource profiles are not supported. Give "memory" and "cpus".',
  });
  const memory = resource.get('memory');
  if (!memory.given) memory.refuse('is missing. Give it in MB, as in "memory": "256".');
  const additional = resource.get('additional');
  for (const [name, field] of additional.entries()) {
    if (name !== GPU) field.lose(`the only additional resource supported is ${GPU}. Remove it.`);
  }
  const gpu = additional.get(GPU);
  const plain = 'GPUs are only counted. Remove it.';
  gpu.expectKeys(['value'], { unit: plain, tags: plain, attributes: plain });
  return { memory, vcores: resource.get('cpus'), gpus: gpu.get('value') };
}
