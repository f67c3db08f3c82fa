import { suggest } from './wording.ts';

/** What other systems call our keys. No edit distance would find these. */
const OTHER_NAMES: Record<string, string[]> = {
  roles: ['services', 'components'],
  command: ['cmd', 'args', 'entrypoint', 'launch_command'],
  instances: ['replicas', 'count', 'scale', 'number_of_containers'],
  env: ['environment'],
  after: ['depends_on', 'dependsOn', 'dependencies', 'needs'],
  ready: ['healthcheck', 'readiness', 'readinessProbe', 'readiness_check'],
  restart: ['restartPolicy', 'restart_policy'],
  vcores: ['cpu', 'cpus', 'cores'],
  memory: ['mem', 'ram'],
  http: ['path'],
};

/** Keys that are often written one level too high, by the key that they belong under. */
const BELONGS_UNDER: Record<string, string[]> = {
  resources: ['memory', 'vcores', 'gpus', 'cpu', 'cpus'],
  placement: ['policy', 'escalateAfter', 'spread', 'label'],
  stop: ['grace'],
};

export function explainUnknownKey(key: string, known: string[], later: string[]): string {
  if (later.includes(key)) return 'is not supported yet. Remove it.';
  const find = (table: Record<string, string[]>): string | undefined =>
    Object.entries(table).find(([ours, keys]) => known.includes(ours) && keys.includes(key))?.[0];
  const parent = find(BELONGS_UNDER);
  if (parent) return `unknown key here. Move it under "${parent}".`;
  return `unknown key. ${suggest(find(OTHER_NAMES) ?? key, known)}`;
}
