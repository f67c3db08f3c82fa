// Hadoop's settings for Kerberos.
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Settings, under } from '../settings.ts';
import { type KerberosOptions, REALM, type Realm, USER } from './realm.ts';

export function kerberosSettings(realm: Realm, options: KerberosOptions): Settings {
  const { tokenSeconds, tokenMaxSeconds, spnego = true } = options;
  return {
    'hadoop.security.authentication': 'kerberos',
    'hadoop.security.authorization': 'true',
    'hadoop.rpc.protection': 'privacy',
    // Neither has an account on this machine.
    'hadoop.user.group.static.mapping.overrides': `${USER}=users;yarn=hadoop`,
    // By default everyone is an administrator.
    'yarn.acl.enable': 'true',
    'yarn.admin.acl': 'yarn',
    'yarn.scheduler.capacity.root.acl_administer_queue': 'yarn',
    'yarn.nodemanager.keytab': realm.serviceKeytab,
    ...under('yarn.resourcemanager', {
      principal: `yarn/_HOST@${REALM}`,
      keytab: realm.serviceKeytab,
      ...(tokenSeconds && { 'delegation.token.renew-interval': `${tokenSeconds * 1000}` }),
      ...(tokenMaxSeconds && { 'delegation.token.max-lifetime': `${tokenMaxSeconds * 1000}` }),
    }),
    ...(spnego && spnegoSettings(realm)),
  };
}

/** Not shared, or the RM would hold it against the caller's address, which is always 127.0.0.1. */
export function nodeLogin(host: string): Settings {
  return { 'yarn.nodemanager.principal': `yarn/${host}@${REALM}` };
}

function spnegoSettings(realm: Realm): Settings {
  const secret = join(realm.dir, 'cookie-secret');
  writeFileSync(secret, randomBytes(32).toString('hex'));
  return {
    'hadoop.http.filter.initializers': 'org.apache.hadoop.security.AuthenticationFilterInitializer',
    ...under('hadoop.http.authentication', {
      type: 'kerberos',
      'kerberos.principal': `HTTP/_HOST@${REALM}`,
      'kerberos.keytab': realm.serviceKeytab,
      'signature.secret.file': secret,
    }),
  };
}
