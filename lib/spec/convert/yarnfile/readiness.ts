// Converts a component's `readiness_check` into a probe.
import { toBoolean, toNumber } from '../../schema/values.ts';
import { quote } from '../../wording.ts';
import { Derived, type Sketch } from '../sketch.ts';
import type { Field } from '../field.ts';

const OWN_URL = /^http:\/\/\$\{THIS_HOST\}(?::(\d+))?(\/[!-#%-~]*)?$/i;
const DEFAULT_STATUSES = { 'min.success': 200, 'max.success': 299 };

/**
 * Returns a role's `ready` and `ports`. A check names a port by number, so that becomes a fixed
 * port.
 */
export function convertReadiness(check: Field, service: Field): Sketch {
  check.expectKeys(['type', 'properties'], {
    artifact: 'a check cannot have an artifact. Remove it.',
  });
  const type = check.get('type');
  const properties = check.get('properties');
  const timeout = properties.get('timeout');
  if (timeout.given) timeout.note("ignored: Herdwick's own time limit for a check applies.");

  switch (type.constant || 'DEFAULT') {
    case 'DEFAULT': {
      properties.expectKeys(['dns.check.enabled', 'dns.address']);
      const dns = properties.get('dns.check.enabled');
      if (toBoolean(dns.value)) dns.lose('containers have no DNS names to check. Remove it.');
      return {};
    }
    case 'PORT': {
      properties.expectKeys(['port', 'timeout']);
      const port = properties.get('port');
      if (!port.given) port.refuse('is missing. Give the number of the port to check.');
      const name = unusedName('main', service);
      return { ports: [{ name, port }], ready: { port: name } };
    }
    case 'HTTP':
      return convertHttp(properties, unusedName('http', service));
    default:
      type.refuse(`must be one of DEFAULT, HTTP, PORT, not ${quote(type.value)}.`);
      return {};
  }
}

function convertHttp(properties: Field, name: string): Sketch {
  properties.expectKeys(['url', 'timeout', ...Object.keys(DEFAULT_STATUSES)]);
  for (const [key, usual] of Object.entries(DEFAULT_STATUSES)) {
    const status = properties.get(key);
    if (status.given && toNumber(status.value) !== usual) {
      status.lose('the statuses that mean ready cannot be chosen. Remove it.');
    }
  }
  const url = properties.get('url');
  const [matched, port = '80', path = '/'] = OWN_URL.exec(url.text) ?? [];
  if (!matched) {
    url.lose('only an encoded URL like http://${THIS_HOST}:8080/path can be checked. Write it so.');
    return {};
  }
  return {
    ports: new Derived([{ name, port }], url),
    ready: new Derived({ http: path, port: name }, url),
  };
}

/**
 * Returns a port's name that no command mentions. A command has no escape for `${web.http}`, which
 * stays text only while there is no such port.
 */
function unusedName(wanted: string, service: Field): string {
  const components = service.get('components').items();
  const commands = components.map((each) => JSON.stringify(each.get('launch_command').value));
  const taken = new Set(commands.join().match(/(?<=\.)\w+(?=\})/g));
  let name = wanted;
  for (let count = 1; taken.has(name); count++) name = `${wanted}_${count}`;
  return name;
}
