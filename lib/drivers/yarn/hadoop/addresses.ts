// Where the configuration says that the ResourceManagers are.
import type { HadoopConfig } from './config.ts';
import type { Server } from './connection.ts';

const PREFIX = 'yarn.resourcemanager';
const DEFAULT_PORTS = {
  address: 8032,
  'scheduler.address': 8030,
  'webapp.address': 8088,
  'webapp.https.address': 8090,
};

/** Returns the servers of one of the RM's ports: one, or under HA one for each RM. */
export function findRms(config: HadoopConfig, service: keyof typeof DEFAULT_PORTS): Server[] {
  const key = `${PREFIX}.${service}`;
  const locate = (name: string, from: string, advice: string): Server => {
    const { host, port = DEFAULT_PORTS[service] } = parseAddress(config, from);
    // Hadoop's clients take the default to mean this machine, which suits a one-node cluster.
    if (host !== '0.0.0.0') return { name, host, port, advice };
    const unset = `0.0.0.0 means this machine: if it runs elsewhere, set ${PREFIX}.hostname`;
    return { name, host, port, advice: `${unset} or ${from} in ${config.dir}.` };
  };
  const check = (from: string): string => `Check that it is running, and ${from} in ${config.dir}.`;

  if (!config.getBoolean(`${PREFIX}.ha.enabled`, false)) {
    return [locate('ResourceManager', key, check(key))];
  }
  const ids = config.getList(`${PREFIX}.ha.rm-ids`);
  if (ids.length === 0) throw config.invalid(`${PREFIX}.ha.rm-ids`, 'is not set, but HA is on');
  return ids.map((id) => {
    const hostKey = `${PREFIX}.hostname.${id}`;
    const from = [`${key}.${id}`, hostKey].find((candidate) => config.get(candidate));
    if (!from) throw config.invalid(hostKey, `is not set, and neither is ${key}.${id}`);
    return locate(`ResourceManager ${id}`, from, `If it is the active one, check ${from}.`);
  });
}

/** Returns the scheme of the web ports, which is the same for RMs and NMs. */
export function webScheme(config: HadoopConfig): 'http' | 'https' {
  return config.get('yarn.http.policy')?.toUpperCase() === 'HTTPS_ONLY' ? 'https' : 'http';
}

/** Returns the origin of each RM's web port. */
export function findRmWebUrls(config: HadoopConfig): string[] {
  const scheme = webScheme(config);
  return findRms(config, scheme === 'https' ? 'webapp.https.address' : 'webapp.address').map(
    ({ host, port }) => `${scheme}://${host.includes(':') ? `[${host}]` : host}:${port}`,
  );
}

function parseAddress(config: HadoopConfig, key: string): { host: string; port?: number } {
  const text = config.get(key) ?? '';
  const [, bracketed, plain, port] =
    /^(?:\w+:\/\/)?(?:\[([\da-f:.]+)\]|([\w.-]+))(?::(\d+))?\/?$/i.exec(text) ?? [];
  const host = bracketed ?? plain;
  if (!host || Number(port) > 65_535) {
    throw config.invalid(key, `is "${text}", which is not a host or host:port`);
  }
  return { host, port: port ? Number(port) : undefined };
}
