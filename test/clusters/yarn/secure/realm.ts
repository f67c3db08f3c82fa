// An MIT Kerberos realm on loopback: its KDC, its principals and their keytabs.
import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Daemon } from '../../daemon.ts';
import { run } from '../../tether.ts';
import { waitFor } from '../../wait.ts';

export const REALM = 'HERDWICK.TEST';
export const USER = 'alice';
export const KDC_PORT = 8888;

export interface KerberosOptions {
  /** The life of the user's tickets. The daemons' last a day. */
  ticketSeconds?: number;
  /** How long one of the user's tickets can be renewed for. */
  renewableSeconds?: number;
  /** How long a delegation token lasts without renewal. */
  tokenSeconds?: number;
  /** How long it lasts at most. */
  tokenMaxSeconds?: number;
  /** With false, the web ports take anyone's word for who they are. */
  spnego?: boolean;
}

const DAY_SECONDS = 86_400;

export class Realm {
  readonly config: string;
  /** The user's. */
  readonly keytab: string;
  readonly cache: string;
  /** Has `yarn/HOST` and `HTTP/HOST` for every daemon. */
  readonly serviceKeytab: string;
  /** Holds `kinit`, `klist` and the like. */
  readonly bin: string;
  readonly #kdc: Daemon;
  readonly #env: Record<string, string>;

  constructor(
    readonly dir: string,
    readonly host: string,
    private readonly prefix: string,
    private readonly options: KerberosOptions,
    private readonly signal?: AbortSignal,
  ) {
    mkdirSync(dir, { mode: 0o700 });
    this.config = join(dir, 'krb5.conf');
    this.keytab = join(dir, `${USER}.keytab`);
    this.cache = join(dir, `${USER}.ccache`);
    this.serviceKeytab = join(dir, 'services.keytab');
    this.bin = join(prefix, 'bin');
    this.#kdc = new Daemon('kdc', dir);
    this.#env = { KRB5_CONFIG: this.config, KRB5_KDC_PROFILE: join(dir, 'kdc.conf') };
  }

  /** Leaves the KDC running, and the user with a ticket. */
  async create(hosts: string[]): Promise<void> {
    writeFileSync(this.config, this.#clientProfile());
    writeFileSync(this.#env.KRB5_KDC_PROFILE!, this.#kdcProfile());
    await this.#run('sbin/kdb5_util', 'create', '-s', '-P', randomBytes(16).toString('hex'));
    const { ticketSeconds = DAY_SECONDS, renewableSeconds = 7 * DAY_SECONDS } = this.options;
    const lives = ['-maxlife', `${ticketSeconds}s`, '-maxrenewlife', `${renewableSeconds}s`];
    await this.addPrincipal(USER, this.keytab, '+requires_preauth', ...lives);
    for (const name of hosts.flatMap((host) => [`yarn/${host}`, `HTTP/${host}`])) {
      await this.addPrincipal(name, this.serviceKeytab);
    }
    await this.startKdc();
    await this.kinit();
  }

  async addPrincipal(name: string, keytab: string, ...flags: string[]): Promise<void> {
    await this.kadmin('addprinc', '-randkey', ...flags, name);
    await this.kadmin('ktadd', '-k', keytab, name);
  }

  kadmin(...args: string[]): Promise<void> {
    return this.#run('sbin/kadmin.local', ...args);
  }

  /** A new ticket, by default the user's in the usual cache. */
  kinit({ principal = USER, keytab = this.keytab, cache = this.cache } = {}): Promise<void> {
    return this.#run('bin/kinit', '-k', '-t', keytab, '-c', cache, principal);
  }

  async startKdc(): Promise<void> {
    this.#kdc.start({ argv: [join(this.prefix, 'sbin/krb5kdc'), '-n'], env: this.#env });
    const ready = (): boolean => {
      this.#kdc.assertRunning();
      return this.#kdc.log().includes('commencing operation');
    };
    await waitFor('the KDC to start', ready, { signal: this.signal });
  }

  stopKdc(): Promise<void> {
    return this.#kdc.end();
  }

  async #run(program: string, ...args: string[]): Promise<void> {
    const argv = [join(this.prefix, program), ...args];
    const { ok, output } = await run({ argv, cwd: this.dir, env: this.#env }, this.signal);
    if (!ok) throw new Error(`${program} failed: ${output}`);
  }

  /** Hosts are addresses here, and nothing may be asked of a name server. */
  #clientProfile(): string {
    return `[libdefaults]
  default_realm = ${REALM}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  rdns = false
  qualify_shortname = ""
  udp_preference_limit = 1
  renew_lifetime = 7d
[realms]
  ${REALM} = {
    kdc = ${this.host}:${KDC_PORT}
  }
`;
  }

  #kdcProfile(): string {
    return `[kdcdefaults]
  kdc_listen = ${this.host}:${KDC_PORT}
  kdc_tcp_listen = ${this.host}:${KDC_PORT}
[realms]
  ${REALM} = {
    database_name = ${join(this.dir, 'principals')}
    key_stash_file = ${join(this.dir, 'stash')}
    max_life = 1d
    max_renewable_life = 7d
  }
[logging]
  kdc = STDERR
`;
  }
}
