// HTTPS on every web port, under a CA that only this cluster has.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { Authority } from '../../authority.ts';
import { type Settings, under } from '../settings.ts';

/** Java reads no key store without one. The folder's mode is what guards the key. */
const PASSWORD = 'loopback';

export function prepareHttps(dir: string, prefix: string, hosts: string[]): Settings {
  const openssl = join(prefix, 'bin/openssl');
  const authority = new Authority(openssl, dir);
  // The daemons share one ssl-server.xml, so they share a certificate.
  const { certFile, keyFile } = authority.server(...hosts);
  const store = join(dir, 'server.p12');
  const files = ['-in', certFile, '-inkey', keyFile, '-out', store];
  execFileSync(openssl, ['pkcs12', '-export', ...files, '-passout', `pass:${PASSWORD}`]);
  return {
    'yarn.http.policy': 'HTTPS_ONLY',
    'herdwick.ca-file': authority.root.certFile,
    ...under('ssl.server.keystore', { type: 'pkcs12', location: store, password: PASSWORD }),
  };
}
