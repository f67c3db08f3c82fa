// Advice for a key that the schema does not know.
import { suggest } from '../wording.ts';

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
  gpus: ['gpu'],
  http: ['path'],
  signal: ['stop_signal', 'stopSignal', 'kill_signal'],
};

/** Keys that are often written one level too high, by the key that they belong under. */
const BELONGS_UNDER: Record<string, string[]> = {
  resources: ['memory', 'vcores', 'gpus'],
  placement: ['policy', 'escalateAfter', 'spread', 'label'],
  stop: ['grace', 'signal'],
};

/** Returns the message for an unknown key: where it belongs, or which of `known` was meant. */
export function explainUnknownKey(key: string, known: string[]): string {
  const find = (table: Record<string, string[]>, name: string): string | undefined =>
    Object.entries(table).find(([, names]) => names.includes(name))?.[0];
  const ours = find(OTHER_NAMES, key) ?? key;
  const parent = find(BELONGS_UNDER, ours);
  if (parent && known.includes(parent)) {
    return `unknown key here. Move it under "${parent}"${ours === key ? '' : `, as "${ours}"`}.`;
  }
  return `unknown key. ${suggest(known.includes(ours) ? ours : key, known)}`;
}
