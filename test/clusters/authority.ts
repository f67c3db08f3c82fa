import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';

export interface KeyPair {
  certFile: string;
  keyFile: string;
}

/** A cluster's one certificate authority, for its servers and its clients alike. */
export class Authority {
  readonly root: KeyPair;
  #made = 0;

  constructor(
    private readonly openssl: string,
    private readonly dir: string,
  ) {
    mkdirSync(dir, { mode: 0o700 });
    this.root = this.#make('/CN=herdwick-test-ca', [
      'basicConstraints=critical,CA:TRUE',
      'keyUsage=critical,keyCertSign',
    ]);
  }

  server(...addresses: string[]): KeyPair {
    const names = addresses.map((address) => `IP:${address}`).join(',');
    const extensions = ['extendedKeyUsage=serverAuth', `subjectAltName=${names}`];
    return this.#make(`/CN=${addresses[0]}`, extensions, this.root);
  }

  client(user: string, groups: string[] = []): KeyPair {
    const subject = `/CN=${user}${groups.map((group) => `/O=${group}`).join('')}`;
    return this.#make(subject, ['extendedKeyUsage=clientAuth'], this.root);
  }

  #make(subject: string, extensions: string[], issuer?: KeyPair): KeyPair {
    const stem = join(this.dir, issuer ? String(++this.#made) : 'ca');
    const pair = { certFile: `${stem}.crt`, keyFile: `${stem}.key` };
    const args = [
      ...['req', '-x509', '-config', '/dev/null', '-noenc', '-days', '365', '-subj', subject],
      ...['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256'],
      ...['-out', pair.certFile, '-keyout', pair.keyFile],
      ...(issuer ? ['-CA', issuer.certFile, '-CAkey', issuer.keyFile] : []),
      ...extensions.flatMap((extension) => ['-addext', extension]),
    ];
    execFileSync(this.openssl, args, { stdio: 'pipe' });
    return pair;
  }
}
