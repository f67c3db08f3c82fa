// A ZooKeeper session. It is carried from one connection to the next, and replaced when the server
// has ended it. docs/internals/zookeeper-session.md says what it guards against.
import { randomInt } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { MAX_TIMER_MS, pause, systemClock } from '../base/clock.ts';
import { userOf } from './session/acl.ts';
import { type Address, parseConnect, type Server } from './session/address.ts';
import { Calls } from './session/calls.ts';
import type { Change, SessionKey } from './session/client.ts';
import { Connection, lossError, type Request } from './session/connection.ts';
import { closedError, hasCode, ignoring, ZooKeeperError } from './session/error.ts';
import { Listeners } from './session/listeners.ts';
import { DEFAULT_SESSION_MS } from './session/timeout.ts';

export { digestAcl, OPEN, WORLD_READABLE, type Acl, type PathAcl } from './session/acl.ts';
export { MAX_CALL_BYTES, type Operation, type Znode } from './session/calls.ts';
export { hasCode, ignoring, ZooKeeperError } from './session/error.ts';
export { sequenceOf } from './session/sequential.ts';

/**
 * The time for a handshake. A starting server may never answer (fault 1), and a slow one gets twice
 * as long each round.
 */
const HANDSHAKE_MS = { first: 1000, most: 8000 };
/**
 * The pause after trying every server. It stays short, as a restarted server keeps a session for
 * only one timeout.
 */
const PAUSE_MS = { first: 50, most: 500, refused: 5000 };
/** An ephemeral outlives its session by moments, so only the latest few sessions can have any. */
const REMEMBERED_SESSIONS = 16;

export interface SessionOptions {
  /** `host:port,host:port/chroot`. */
  connect: string;
  /** The session timeout to ask for. The server keeps it within its own bounds. */
  timeoutMs?: number;
  /** `user:password`, for digest ACLs. With several, it has the rights of each. */
  auth?: string | readonly string[];
  log?: (line: string) => void;
}

/**
 * `suspended`: the connection is lost, and the session may or may not be. `renewed`: it was, and
 * there is a new one; `connected` follows. `refused`: the chroot cannot be made. `closed` is the last.
 */
export type SessionEvent = 'connected' | 'suspended' | 'renewed' | 'refused' | 'closed';

/**
 * Connects in the background until closed, with a new session whenever the server has ended the
 * old. The plain calls fail with CONNECTION_LOSS while there is no connection: see `retrying`.
 */
export class Session extends Calls {
  /** Logs an error that no caller is waiting for. */
  readonly report = (error: Error): void => this.#log(`ZooKeeper: ${error.message}`);
  /** Tells of changes by path, for the watches that reads through `watching` have left. */
  readonly changes = new Listeners<string, Change>(this.report);
  readonly address: Address;
  /** The same calls, but each read leaves a watch that fires once. */
  readonly watching: Calls;
  /** The timeout that the server granted, or until it has, the one that was asked for. */
  timeoutMs: number;
  /** Why no connection will be of use until somebody acts. */
  refusal?: ZooKeeperError;
  readonly #events = new Listeners<SessionEvent>(this.report);
  readonly #auth: readonly string[];
  readonly #askedMs: number;
  readonly #log: (line: string) => void;
  readonly #stop = new AbortController();
  /** The sessions that have been in use, the latest first. */
  #ids: string[] = [];
  #key?: SessionKey;
  #connection?: Connection;
  #ready = false;
  #trouble = 'it is still connecting';
  #inOutage = false;
  #closing?: Promise<void>;

  constructor({ connect, timeoutMs = DEFAULT_SESSION_MS, auth, log = () => {} }: SessionOptions) {
    const address = parseConnect(connect);
    super((request) => this.#send(request), address.chroot);
    this.address = address;
    this.#auth = [auth ?? []].flat();
    this.#auth.forEach(userOf);
    // The protocol can hold no more than a timer can.
    if (!Number.isInteger(timeoutMs) || timeoutMs < 1 || timeoutMs > MAX_TIMER_MS) {
      throw new Error(`The ZooKeeper session timeout must be from 1 to ${MAX_TIMER_MS} whole ms.`);
    }
    this.#log = log;
    this.#askedMs = this.timeoutMs = timeoutMs;
    this.watching = new Calls((request) => this.#send(request), address.chroot, { watching: true });
    void this.#run();
  }

  /** The session's id, as in `Stat.owner`. There is none before the first connection. */
  get id(): string | undefined {
    return this.#ids[0];
  }

  /**
   * Whether calls can be made. It is true only while the server cannot yet have expired the
   * session.
   */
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

  /** Listens for an event, and returns a function that stops listening. */
  on(event: SessionEvent, listener: () => void): () => void {
    return this.#events.on(event, listener);
  }

  /** Waits for a connection. Rejects if the session is closed, or its chroot cannot be made. */
  async whenConnected(signal?: AbortSignal): Promise<void> {
    for (;;) {
      signal?.throwIfAborted();
      if (this.closed) throw closedError();
      if (this.connected) return;
      if (this.refusal) throw this.refusal;
      await this.#next(['connected', 'refused', 'closed'], signal);
    }
  }

  /** Runs `work` when connected, and again after each CONNECTION_LOSS. It must bear repeating. */
  async retrying<Result>(work: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    for (; ; await nextTurn()) {
      await this.whenConnected(signal);
      try {
        return await work();
      } catch (error) {
        if (!hasCode(error, 'CONNECTION_LOSS')) throw error;
      }
    }
  }

  /**
   * Retries `work` until it is done, but has the caller wait only while there is a connection. A
   * shutdown would otherwise hang for as long as ZooKeeper is down.
   */
  async tidyUp(work: () => Promise<unknown>, onError = this.report): Promise<void> {
    const done = new AbortController();
    void this.retrying(work)
      .catch((error) => hasCode(error, 'CLOSED') || onError(error))
      .finally(() => done.abort());
    if (this.connected) await this.#next(['suspended'], done.signal);
  }

  /** Ends the session. With a connection, its ephemerals are gone on return. Without, they expire. */
  close(): Promise<void> {
    if (!this.#closing) {
      this.#stop.abort();
      this.#ready = false;
      this.#closing = this.#connection!.close();
      this.#events.emit('closed');
    }
    return this.#closing;
  }

  /** Fails a call at once while there is no connection (faults 6 and 7). */
  async #send<Result>(request: Request<Result>): Promise<Result> {
    if (this.closed) throw closedError();
    if (!this.#ready) throw this.refusal ?? lossError(this.#trouble);
    return this.#connection!.call(request);
  }

  /** Resolves at the next of these events, or when `signal` aborts. */
  #next(events: SessionEvent[], signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        for (const stop of stops) stop();
        signal?.removeEventListener('abort', wake);
        resolve();
      };
      const stops = events.map((event) => this.on(event, wake));
      signal?.addEventListener('abort', wake);
    });
  }

  /** Tries the servers in turn, and begins again whenever a connection ends, until closed. */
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
      const expired = kind === 'expired' && this.#key !== undefined;
      if (expired) this.#key = undefined;
      if (served || expired) failures = silences = 0;
      else failures++;
      if (kind === 'silent') silences++;
      if (failures % servers.length > 0) continue;

      if (failures > 0) this.#beginOutage();
      const pauseMs = this.refusal ? PAUSE_MS.refused : grown(PAUSE_MS, failures);
      await pause(systemClock, pauseMs * (1 - Math.random() / 2), this.#stop.signal);
    }
  }

  #dial(server: Server, handshakeMs: number): Connection {
    const { chroot } = this.address;
    return (this.#connection = new Connection({
      server,
      handshakeMs,
      timeoutMs: this.#askedMs,
      auth: this.#auth,
      key: this.#key,
      onChange: (path, change) => this.changes.emit(path.slice(chroot.length) || '/', change),
      onEnd: ({ reason }) => {
        this.#trouble = `${reason}, at ${server.host}:${server.port}`;
        if (!this.#ready) return;
        this.#ready = false;
        this.#beginOutage();
        this.#events.emit('suspended');
      },
    }));
  }

  /** Puts a connection into use, and returns whether it could. If not, the connection has ended. */
  async #establish(connection: Connection): Promise<boolean> {
    const granted = await connection.granted;
    if (!granted) return false;
    this.#key = granted.key;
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
    const id = granted.key.sessionId.toString('hex');
    const renewed = this.id !== undefined && id !== this.id;
    if (id !== this.id) this.#ids = [id, ...this.#ids].slice(0, REMEMBERED_SESSIONS);
    if (this.#inOutage)
      this.#log(`Connected to ZooKeeper${renewed ? ', with a new session' : ''}.`);
    this.timeoutMs = granted.timeoutMs;
    this.refusal = undefined;
    this.#inOutage = false;
    this.#ready = true;
    if (renewed) this.#events.emit('renewed');
    if (this.#ready) this.#events.emit('connected');
    return true;
  }

  /**
   * Makes the chroot if it is missing, and brings the server up to date. The check passes through
   * the ensemble's leader as a write does, whatever its result. After it, this server shows all
   * that we saw or wrote before, even writes whose replies were lost.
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
    this.#events.emit('refused');
  }

  #beginOutage(): void {
    if (this.#inOutage || this.closed) return;
    this.#inOutage = true;
    this.#log(`No connection to ZooKeeper (${this.#trouble}). Trying until there is one.`);
  }
}
