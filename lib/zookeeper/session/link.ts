// Carries a session from one connection to the next, and replaces it when the server has ended it.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_TIMER_MS } from '../../base/clock.ts';
import { userOf } from './acl.ts';
import { type Address, parseConnect, type Server } from './address.ts';
import { Calls, type Send } from './calls.ts';
import type { Change, Ticket } from './client.ts';
import { Connection, lossError } from './connection.ts';
import { closedError, hasCode, ignoring, ZooKeeperError } from './error.ts';
import { Listeners } from './listeners.ts';
import { DEFAULT_SESSION_MS } from './timeout.ts';

/** A starting server may never answer (fault 1). A slow one gets twice as long each round. */
const HANDSHAKE_MS = { first: 1000, most: 8000 };
/** Between rounds of all servers. The most is short, as a restarted server waits only one timeout. */
const PAUSE_MS = { first: 50, most: 500, refused: 5000 };
/** An ephemeral outlives its session by moments, so only the latest few sessions can have any. */
const REMEMBERED_SESSIONS = 16;

export interface SessionOptions {
  /** `host:port,host:port/chroot`. */
  connect: string;
  /** What to ask for. The server keeps it within its own bounds. */
  timeoutMs?: number;
  /** `user:password`, for digest ACLs. With several, it has the rights of each. */
  auth?: string | readonly string[];
  log?: (line: string) => void;
}

/**
 * `suspended`: the connection is lost, and the session may or may not be. `renewed`: it was, and
 * there is a new one; `connected` follows. `closed` is the last.
 */
export type SessionEvent = 'connected' | 'suspended' | 'renewed' | 'closed';

export class Link {
  readonly report = (error: Error): void => this.#log(`ZooKeeper: ${error.message}`);
  readonly events = new Listeners<SessionEvent | 'refused'>(this.report);
  /** By path, for the watches that reads through `watching` have left. */
  readonly changes = new Listeners<string, Change>(this.report);
  readonly address: Address;
  readonly calls: Calls;
  readonly watching: Calls;
  timeoutMs: number;
  /** Why no connection will be of use until somebody acts. */
  refusal?: ZooKeeperError;
  readonly #auth: readonly string[];
  readonly #askedMs: number;
  readonly #log: (line: string) => void;
  readonly #stop = new AbortController();
  /** The sessions that have been in use, the latest first. */
  #ids: string[] = [];
  #ticket?: Ticket;
  #connection?: Connection;
  #ready = false;
  #trouble = 'it is still connecting';
  #inOutage = false;
  #closing?: Promise<void>;

  constructor({ connect, timeoutMs = DEFAULT_SESSION_MS, auth, log = () => {} }: SessionOptions) {
    this.address = parseConnect(connect);
    this.#auth = [auth ?? []].flat();
    this.#auth.forEach(userOf);
    // The protocol can hold no more than a timer can.
    if (!Number.isInteger(timeoutMs) || timeoutMs < 1 || timeoutMs > MAX_TIMER_MS) {
      throw new Error(`The ZooKeeper session timeout must be from 1 to ${MAX_TIMER_MS} whole ms.`);
    }
    this.#log = log;
    this.#askedMs = this.timeoutMs = timeoutMs;
    this.calls = new Calls(this.send, this.address.chroot);
    this.watching = new Calls(this.send, this.address.chroot, { watching: true });
    void this.#run();
  }

  get id(): string | undefined {
    return this.#ids[0];
  }

  get connected(): boolean {
    return this.#ready && this.#connection!.alive;
  }

  get closed(): boolean {
    return this.#stop.signal.aborted;
  }

  /** Whether `id` is that of this session or of one before it. */
  hasHad(id?: string): boolean {
    return id !== undefined && this.#ids.includes(id);
  }

  /** Nothing waits for a connection here (faults 6 and 7). */
  readonly send: Send = async (request) => {
    if (this.closed) throw closedError();
    if (!this.#ready) throw this.refusal ?? lossError(this.#trouble);
    return this.#connection!.call(request);
  };

  close(): Promise<void> {
    if (!this.#closing) {
      this.#stop.abort();
      this.#ready = false;
      this.#closing = this.#connection!.close();
      this.events.emit('closed');
    }
    return this.#closing;
  }

  async #run(): Promise<void> {
    const { servers } = this.address;
    let next = randomInt(servers.length);
    let failures = 0;
    let silences = 0;
    const grown = ({ first, most }: typeof HANDSHAKE_MS, count: number): number =>
      Math.min(most, first * 2 ** Math.floor(count / servers.length));

    while (!this.closed) {
      const connection = this.#dial(
        servers[next++ % servers.length]!,
        grown(HANDSHAKE_MS, silences),
      );
      const served = await this.#establish(connection);
      const { kind } = await connection.ended;
      // Only a server's word ends a session: one that was merely down still has it (fault 3).
      const expired = kind === 'expired' && this.#ticket !== undefined;
      if (expired) this.#ticket = undefined;
      if (served || expired) failures = silences = 0;
      else failures++;
      if (kind === 'silent') silences++;
      if (failures % servers.length > 0) continue;

      if (failures > 0) this.#beginOutage();
      const pause = this.refusal ? PAUSE_MS.refused : grown(PAUSE_MS, failures);
      await sleep(pause * (1 - Math.random() / 2), null, { signal: this.#stop.signal }).catch(
        () => {},
      );
    }
  }

  #dial(server: Server, handshakeMs: number): Connection {
    const { chroot } = this.address;
    return (this.#connection = new Connection({
      server,
      handshakeMs,
      timeoutMs: this.#askedMs,
      auth: this.#auth,
      ticket: this.#ticket,
      onChange: (path, change) => this.changes.emit(path.slice(chroot.length) || '/', change),
      onEnd: ({ reason }) => {
        this.#trouble = `${reason}, at ${server.host}:${server.port}`;
        if (!this.#ready) return;
        this.#ready = false;
        this.#beginOutage();
        this.events.emit('suspended');
      },
    }));
  }

  /** Whether the connection came into use. If not, it has ended. */
  async #establish(connection: Connection): Promise<boolean> {
    const granted = await connection.granted;
    if (!granted) return false;
    this.#ticket = granted.ticket;
    try {
      await this.#prepare(new Calls((request) => connection.call(request), ''));
    } catch (error) {
      if (!hasCode(error, 'CONNECTION_LOSS', 'CLOSED')) this.#refuse(error as ZooKeeperError);
      connection.end('it has no chroot');
    }
    if (!connection.alive) return false;

    if (granted.timeoutMs !== this.timeoutMs) {
      this.#log(
        `ZooKeeper set the session timeout to ${granted.timeoutMs} ms, not ${this.#askedMs} ms.`,
      );
    }
    const id = granted.ticket.sessionId.toString('hex');
    const renewed = this.id !== undefined && id !== this.id;
    if (id !== this.id) this.#ids = [id, ...this.#ids].slice(0, REMEMBERED_SESSIONS);
    if (this.#inOutage)
      this.#log(`Connected to ZooKeeper${renewed ? ', with a new session' : ''}.`);
    this.timeoutMs = granted.timeoutMs;
    this.refusal = undefined;
    this.#inOutage = false;
    this.#ready = true;
    if (renewed) this.events.emit('renewed');
    if (this.#ready) this.events.emit('connected');
    return true;
  }

  /**
   * The check passes through the ensemble's leader as a write does, whatever its result. After it
   * this server shows all that we saw or wrote before, even writes whose replies were lost.
   */
  async #prepare(root: Calls): Promise<void> {
    const path = this.address.chroot || '/';
    const checked = root.multi([{ op: 'check', path }]).catch(ignoring('NO_AUTH'));
    await checked.catch((error) =>
      hasCode(error, 'NO_NODE') ? root.ensurePath(path) : Promise.reject(error),
    );
  }

  #refuse({ code, message }: ZooKeeperError): void {
    const known = this.refusal;
    const path = this.address.chroot || '/';
    this.refusal = new ZooKeeperError(
      code,
      `The chroot ${path} is missing and cannot be made. ${message}`,
      path,
    );
    if (known) return;
    this.#inOutage = true;
    this.report(this.refusal);
    this.events.emit('refused');
  }

  #beginOutage(): void {
    if (this.#inOutage || this.closed) return;
    this.#inOutage = true;
    this.#log(`No connection to ZooKeeper (${this.#trouble}). Trying until there is one.`);
  }
}
