// The name that an instance keeps from pod to pod: its pod's host name under the app's Service.
import { readFileSync } from 'node:fs';
import type { CommandOf } from '../../protocol/rm.ts';
import { hostName, serviceName } from './names.ts';
import type { Site } from './site.ts';

/** With one of these, the user has chosen the pod's name, or it might not fit the kernel's 64 bytes. */
const OWN_NAMING = ['hostname', 'subdomain', 'hostnameOverride', 'setHostnameAsFQDN'];

/** These policies leave the cluster's DNS out, so the role's pods could not find each other. */
const OTHER_DNS: unknown[] = ['Default', 'None'];

/**
 * Whether a request's pod should have a stable name. A reference always names a port, so a pod with
 * none needs no name.
 */
export function wantsStableName({ ports, kubernetes }: CommandOf<'request'>): boolean {
  const { spec = {} } = kubernetes?.pod ?? {};
  // `null` takes our setting away.
  const isSet = (key: string): boolean => spec[key] !== undefined && spec[key] !== false;
  return ports.length > 0 && !OWN_NAMING.some(isSet) && !OTHER_DNS.includes(spec.dnsPolicy);
}

/**
 * Returns an instance's stable name, and the pod's fields that make it. With no domain the name
 * ends in `.svc`, and a pod's search list completes it.
 */
export function namingOf(
  { labels, namespace, domain }: Site,
  app: string,
  instance: string,
): { hostname: string; subdomain: string; stableName: string } {
  const [hostname, subdomain] = [hostName(instance), serviceName(labels, app)];
  const stableName = [hostname, subdomain, namespace, 'svc', domain].filter(Boolean).join('.');
  return { hostname, subdomain, stableName };
}

/** The cluster's domain, from the search list that a kubelet writes for a pod. */
export function clusterDomain(resolvConf = '/etc/resolv.conf'): string | undefined {
  try {
    return /^search\s(?:.*\s)?svc\.([\w.-]*\w)\.?(?:\s|$)/m.exec(
      readFileSync(resolvConf, 'utf8'),
    )?.[1];
  } catch {
    return undefined;
  }
}
