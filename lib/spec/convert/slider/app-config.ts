// Converts what appConfig.json adds to the roles. Most of that file is for the scripts of a Slider
// package, and is lost.
import { suggest } from '../../wording.ts';
import type { Sketch } from '../sketch.ts';
import { convertEnv } from '../env.ts';
import type { Field } from '../field.ts';
import { NO_MASTER, RESOURCE_KEYS } from './keys.ts';
import { type Ports, takePort } from './ports.ts';
import { convertCredentials, convertPackage, PACKAGE } from './shipping.ts';
import { integer, type Tree } from './tree.ts';

const ENV = 'env.';
const JAVA_HOME = 'java_home';
const RELEASE_TIMEOUT = 'site.global.app_container.release_timeout_secs';

/** Slider adds this to a release timeout, for its agents to hear of the stop. */
const HEARTBEAT_SECONDS = 10;

const FOR_THE_MASTER = /^(jvm\.(heapsize|opts)|slider\.am\..+|heartbeat\.lost\.interval)$/;

const REASONS: [RegExp, string][] = [
  [
    /^application\.(def|addons?)\b/,
    "only the package in `global` is carried over. Add this one to the spec's files.",
  ],
  [
    /^site\.global\.component_type$/,
    "another application cannot be included. Convert that application's own files.",
  ],
  [
    /^(site\.|system_configs$)/,
    "this is for the package's scripts, which do not run. Pass it in the command or in env.",
  ],
  [/zookeeper/, 'no ZooKeeper node is made or named for an app. Have the command do it.'],
];

/** Returns the env, ports, files, secrets and grace period of each role. */
export function convertAppConfig(tree: Tree, roles: string[], app: string): Map<string, Sketch> {
  const { global, credentials, components } = tree;
  const ports: Ports = new Map(roles.map((role) => [role, new Map()]));
  const shared = readSection(global, global, ports);
  const own = new Map<string, Map<string, Field>>();
  for (const [name, component] of components) {
    if (ports.has(name)) own.set(name, readSection(component, global, ports));
    else dropComponent(name, component, roles);
  }
  const grace = convertGrace(global.get(RELEASE_TIMEOUT));
  const files = convertPackage(global.get(PACKAGE));
  const secrets = convertCredentials(credentials);

  const sketchOf = (role: string): Sketch => ({
    env: convertEnv(new Map([...shared, ...(own.get(role) ?? [])]), constants(app, role)),
    ports: [...(ports.get(role)?.values() ?? [])],
    files,
    secrets,
    stop: { grace },
  });
  return new Map(roles.map((role) => [role, sketchOf(role)]));
}

/** Returns a section's env entries, adds its ports to `ports`, and reports its other keys. */
function readSection(section: Field, global: Field, ports: Ports): Map<string, Field> {
  const env = new Map<string, Field>();
  for (const [key, field] of section.entries()) {
    // A file that Slider has resolved repeats `global` in each component.
    if (section !== global && field.value === global.get(key).value) continue;
    if (key.startsWith(ENV)) env.set(key.slice(ENV.length), field);
    else if (!field.used || ([RELEASE_TIMEOUT, PACKAGE].includes(key) && section === global))
      continue;
    else if (key === JAVA_HOME) {
      if (field.text === '${JAVA_HOME}')
        field.note("ignored: it names no folder, only the host's own JAVA_HOME.");
      else if (!env.has('JAVA_HOME')) env.set('JAVA_HOME', field);
    } else if (FOR_THE_MASTER.test(key)) field.note(NO_MASTER);
    else if (!takePort(key, field, ports)) field.lose(reasonFor(key));
  }
  return env;
}

function convertGrace(timeout: Field): string | undefined {
  const wait = timeout.used ? integer(timeout) : undefined;
  if (wait === undefined) return undefined;
  return timeout.seconds(wait > 0 ? wait + HEARTBEAT_SECONDS : 0);
}

/** Reports the settings of a component that resources.json does not have. */
function dropComponent(name: string, component: Field, roles: string[]): void {
  const absent = `resources.json has no such component. ${suggest(name, roles)}`;
  const settings = component.entries().filter(([, field]) => field.used);
  if (settings.length === 0) component.note(`ignored: ${absent}`);
  for (const [, field] of settings) {
    field.lose(field.text === 'external_app' ? reasonFor(String(field.path.at(-1))) : absent);
  }
}

function reasonFor(key: string): string {
  if (RESOURCE_KEYS.includes(key))
    return 'Slider reads this only from resources.json. Move it there.';
  const [, reason] = REASONS.find(([pattern]) => pattern.test(key)) ?? [];
  return reason ?? 'Herdwick has no such setting. Remove it.';
}

function constants(app: string, role: string): Map<string, string> {
  return new Map([
    ['CLUSTER_NAME', app],
    ['CLUSTER_NAME.lc', app],
    ['COMPONENT_NAME', role],
    ['COMPONENT_NAME.lc', role.toLowerCase()],
  ]);
}
