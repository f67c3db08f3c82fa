// Proofs of who we are, from a ticket cache or a keytab. It does nothing until it is first asked.
import type { Clock } from '../../../../base/clock.ts';
import type { HadoopConfig } from '../config.ts';
import { Unreachable } from '../errors.ts';
import { adviseOn, PRINCIPAL_KEY, type Source, UNKNOWN_SERVER } from './advice.ts';
import { GssProcess, type GssReply, type GssRequest } from './gss-process.ts';
import { keepTicketRenewed } from './ticket-renewal.ts';

/**
 * How long a failure is repeated without a new try. Readiness is polled many times a second, which
 * must not become as many failed logins.
 */
const REMEMBER_FAULT_MS = 2000;
const ANY_SERVICE = '*';

/**
 * Matches a fault that may concern only one server's realm, so it is not held against the others.
 */
const UNKNOWN_REALM = /Cannot find KDC for realm/;

/** The principal `name/host`. */
export interface Service {
  name: string;
  host: string;
}

/** The further steps of an exchange in which the server proves itself too. */
export type Continue = (op: 'step' | 'unwrap' | 'wrap', token: Buffer) => Promise<Buffer>;

/** Our Kerberos login. Every failure is an `Unreachable` that names the fix. */
export class Kerberos {
  readonly source: Source;
  readonly #env: NodeJS.ProcessEnv;
  readonly #process: GssProcess;
  readonly #faults = new Map<string, { error: Unreachable; at: number }>();
  readonly #closing = new AbortController();
  #renewing = false;
  #contexts = 0;

  constructor(
    config: HadoopConfig,
    env: NodeJS.ProcessEnv,
    deadlineMs: number,
    private readonly clock: Clock,
  ) {
    const keytab = env.KRB5_CLIENT_KTNAME || undefined;
    this.source = {
      keytab,
      cache: env.KRB5CCNAME || undefined,
      principal: config.get(PRINCIPAL_KEY) || undefined,
      config: env.KRB5_CONFIG || '/etc/krb5.conf',
    };
    this.#env = {
      ...Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith('HERDWICK_'))),
      // We parse libkrb5's messages and klist's dates, so their language and zone are fixed.
      LC_ALL: 'C',
      TZ: 'UTC',
      // GSSAPI fills this from the keytab, and again at half of a ticket's life. A shared cache
      // might hold someone else's ticket, which would win.
      ...(keytab && { KRB5CCNAME: 'MEMORY:herdwick' }),
    };
    this.#process = new GssProcess(this.#env, deadlineMs, clock);
  }

  /** Why the last attempt to log in failed, unless one has succeeded since. */
  get trouble(): string | undefined {
    return this.#faults.get(ANY_SERVICE)?.error.message;
  }

  /** Returns a token that needs no answer, in base64, and the principal that it shows us to be. */
  prove(service: Service): Promise<GssReply> {
    return this.#start(service, ++this.#contexts, false);
  }

  /** Begins an exchange in which the server proves itself too, and returns its first token. */
  async begin(service: Service): Promise<{ token: Buffer; next: Continue }> {
    const context = ++this.#contexts;
    const bytes = ({ token }: GssReply): Buffer => Buffer.from(token, 'base64');
    return {
      token: bytes(await this.#start(service, context, true)),
      next: (op, token) =>
        this.#ask(service, { context, op, token: token.toString('base64') }).then(bytes),
    };
  }

  close(): void {
    this.#closing.abort();
    this.#process.stop();
  }

  #start(service: Service, context: number, mutual: boolean): Promise<GssReply> {
    const { keytab, principal } = this.source;
    if (!keytab && !this.#renewing)
      void keepTicketRenewed(this.#env, this.clock, this.#closing.signal);
    this.#renewing = true;
    const name = `${service.name}@${service.host}`;
    return this.#ask(service, { context, op: 'start', service: name, principal, mutual });
  }

  async #ask({ name, host }: Service, request: GssRequest): Promise<GssReply> {
    if (this.#closing.signal.aborted) throw new Unreachable('The Hadoop client is closed.', false);
    const service = `${name}/${host}`;
    for (const fault of [this.#faults.get(service), this.#faults.get(ANY_SERVICE)]) {
      if (fault && this.clock.elapsed() - fault.at < REMEMBER_FAULT_MS) throw fault.error;
    }
    try {
      const reply = await this.#process.ask(request);
      for (const key of [service, ANY_SERVICE]) this.#faults.delete(key);
      return reply;
    } catch (cause) {
      const { message } = cause as Error;
      const error = new Unreachable(adviseOn(message, service, this.source), false);
      const key =
        UNKNOWN_SERVER.test(message) || UNKNOWN_REALM.test(message) ? service : ANY_SERVICE;
      this.#faults.set(key, { error, at: this.clock.elapsed() });
      throw error;
    }
  }
}
