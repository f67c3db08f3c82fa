// The daemons' web ports, as the cluster's user sees them.
import { buffer } from 'node:stream/consumers';
import { systemClock } from '../../../lib/base/clock.ts';
import { readHadoopConfig } from '../../../lib/drivers/yarn/hadoop/config.ts';
import { Kerberos } from '../../../lib/drivers/yarn/hadoop/login/kerberos.ts';
import { WebClient } from '../../../lib/drivers/yarn/hadoop/web-client.ts';
import { type Realm, USER } from './secure/realm.ts';

const TIMEOUT_MS = 60_000;

export class Rest {
  readonly #kerberos?: Kerberos;
  readonly #web: WebClient;

  constructor(confDir: string, realm?: Realm) {
    const config = readHadoopConfig(confDir, {});
    // The keytab, so that tests may let the user's ticket run out.
    const env = realm && { KRB5_CONFIG: realm.config, KRB5_CLIENT_KTNAME: realm.keytab };
    this.#kerberos = env && new Kerberos(config, env, TIMEOUT_MS, systemClock);
    this.#web = new WebClient(config, {}, systemClock, this.#kerberos);
  }

  /** Throws unless the answer is a success. */
  async get(address: string): Promise<Buffer> {
    const url = new URL(address);
    if (this.#kerberos) url.searchParams.set('user.name', USER);
    // A log is only served as text.
    const headers = { accept: 'application/json, */*;q=0.1' };
    const response = await this.#web.send(url, {
      headers,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const body = await buffer(response);
    if (response.statusCode !== 200) throw new Error(`${url} gave ${response.statusCode}: ${body}`);
    return body;
  }

  close(): void {
    this.#web.close();
    this.#kerberos?.close();
  }
}
