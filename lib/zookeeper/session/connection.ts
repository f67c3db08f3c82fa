// One TCP connection to one server, believed only while that server answers.
import type { Socket } from 'node:net';
import type { Client, Exception } from 'node-zookeeper-client';
import { openClient, type ClientOptions, type SessionKey } from './client.ts';
import { closedError, refusal, ZooKeeperError } from './error.ts';

/**
 * The share of the timeout for which an answered request vouches for the session: its lease. The
 * server expires a session no sooner than a whole timeout after such a request.
 */
const LEASE_SHARE = 2 / 3;
/** How often a heartbeat is sent. It leaves the server over a third of the timeout to answer. */
const HEARTBEAT_SHARE = 1 / 5;
/** Enough requests to keep the server busy, yet so few that none waits until the lease runs out. */
const MAX_IN_FLIGHT = 128;
/** How long `close` waits. A server that takes longer is left to expire the session. */
const GOODBYE_MS = 2000;

export type Done<Result> = (error: Error | Exception | null, result: Result) => void;

/** One call, as it is made with the client of whichever connection sends it. */
export interface Request<Result> {
  /** For errors: "cannot `verb` `path`". */
  verb: string;
  path: string;
  send(client: Client, done: Done<Result>): void;
}

interface Call extends Request<unknown> {
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Why a connection ended. `silent` means that the handshake got no answer. */
export interface Disconnection {
  kind: 'silent' | 'expired' | 'lost';
  reason: string;
}

type Options = Omit<ClientOptions, 'mayRead' | 'onUnknownError' | 'onGarbage'> & {
  handshakeMs: number;
  onEnd(how: Disconnection): void;
};

/** Sends calls, and ends itself when its lease runs out. It never reconnects. */
export class Connection {
  /**
   * Resolves with the session that the server grants, or undefined if the connection ends first.
   */
  readonly granted: Promise<{ key: SessionKey; timeoutMs: number } | undefined>;
  readonly ended: Promise<Disconnection>;
  readonly #client: Client;
  readonly #socket: Socket;
  /** A queue in two halves, as taking from the front of a long array or set is slow. */
  readonly #arrived: Call[] = [];
  #leaving: Call[] = [];
  /** The calls that await a reply, with when each was sent. */
  readonly #inFlight = new Map<Call, number>();
  readonly #onEnd: (how: Disconnection) => void;
  #state: 'greeting' | 'open' | 'closing' | 'ended' = 'greeting';
  #resolveEnded!: (how: Disconnection) => void;
  #leaseMs = 0;
  #deadline = 0;
  #deadlineTimer?: NodeJS.Timeout;
  #heartbeat?: NodeJS.Timeout;

  constructor({ handshakeMs, onEnd, ...options }: Options) {
    const { client, socket } = openClient({
      ...options,
      // After a pause of this process, what waits in the socket is old news.
      mayRead: () => this.#enforceDeadline(),
      onUnknownError: (code) => {
        const [oldest] = this.#inFlight.keys();
        if (oldest) this.#answered(oldest, code);
      },
      onGarbage: () => this.end('the answer made no sense'),
    });
    this.#client = client;
    this.#socket = socket;
    this.#onEnd = onEnd;
    this.ended = new Promise((resolve) => (this.#resolveEnded = resolve));
    this.granted = new Promise((resolve) => {
      void this.ended.then(() => resolve(undefined));
      client.once('connected', () => {
        const timeoutMs = client.getSessionTimeout();
        this.#open(timeoutMs);
        const key = {
          sessionId: client.getSessionId(),
          sessionPassword: client.getSessionPassword(),
        };
        resolve({ key, timeoutMs });
      });
    });
    client.once('expired', () => this.end('the session has expired', 'expired'));
    client.once('authenticationFailed', () => this.end('the server refused the credentials'));
    socket.on('error', (error: NodeJS.ErrnoException) => this.end(error.code ?? error.message));
    socket.prependListener('close', () => this.end('the server closed the connection'));
    this.#setDeadline(handshakeMs);
  }

  /**
   * Whether the lease still runs. It reads the clock, so it is right even before the timers of a
   * paused process have fired.
   */
  get alive(): boolean {
    return this.#state === 'open' && performance.now() < this.#deadline;
  }

  /** Sends a call. Replies come in order, so the lease is also the deadline of each one. */
  call<Result>(request: Request<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (!this.alive) throw lossError('the connection has ended');
      this.#arrived.push({ ...request, resolve, reject });
      this.#sendWaiting();
    });
  }

  /** Closes the connection, and ends the session too if the server can be told. */
  async close(): Promise<void> {
    if (this.alive) {
      this.#state = 'closing';
      this.#setDeadline(GOODBYE_MS);
      this.#client.close();
    } else {
      this.end('it was closed');
    }
    await this.ended;
  }

  /** Drops the connection and fails its calls. The session lives on at the server. */
  end(reason: string, kind: Disconnection['kind'] = 'lost'): void {
    if (this.#state === 'ended') return;
    const error = this.#state === 'closing' ? closedError() : lossError(reason);
    this.#state = 'ended';
    clearTimeout(this.#deadlineTimer);
    clearInterval(this.#heartbeat);
    this.#socket.destroy();
    const waiting = [this.#leaving.splice(0).reverse(), this.#arrived.splice(0)].flat();
    for (const call of [...this.#inFlight.keys(), ...waiting]) call.reject(error);
    this.#inFlight.clear();
    this.#resolveEnded({ kind, reason });
    this.#onEnd({ kind, reason });
  }

  #open(timeoutMs: number): void {
    this.#state = 'open';
    this.#leaseMs = timeoutMs * LEASE_SHARE;
    this.#setDeadline(this.#leaseMs);
    // The client tells nobody of the replies to its own pings. Any reply will do, even a refusal.
    const beat: Request<unknown> = {
      verb: 'read',
      path: '/',
      send: (client, done) => client.exists('/', done),
    };
    this.#heartbeat = setInterval(
      () => this.call(beat).catch(() => {}),
      timeoutMs * HEARTBEAT_SHARE,
    );
  }

  #sendWaiting(): void {
    while (this.#inFlight.size < MAX_IN_FLIGHT && this.alive) {
      if (this.#leaving.length === 0) this.#leaving = this.#arrived.splice(0).reverse();
      const call = this.#leaving.pop();
      if (!call) return;
      this.#inFlight.set(call, performance.now());
      try {
        call.send(this.#client, (error, result) =>
          this.#answered(call, (error as Exception | null)?.code, result),
        );
      } catch (error) {
        this.#inFlight.delete(call);
        call.reject(error);
      }
    }
  }

  #answered(call: Call, number?: number, result?: unknown): void {
    const sentAt = this.#inFlight.get(call);
    if (sentAt === undefined) return;
    const refused = number ? refusal(number, call.verb, call.path) : undefined;
    if (number && !refused) return this.end(`the server answered with error ${number}`);
    this.#inFlight.delete(call);
    if (this.#state === 'open') this.#deadline = Math.max(this.#deadline, sentAt + this.#leaseMs);
    if (refused) call.reject(refused);
    else call.resolve(result);
    this.#sendWaiting();
  }

  #setDeadline(afterMs: number): void {
    this.#deadline = performance.now() + afterMs;
    clearTimeout(this.#deadlineTimer);
    const check = (): void => {
      if (!this.#enforceDeadline()) return;
      this.#deadlineTimer = setTimeout(check, this.#deadline - performance.now());
    };
    this.#deadlineTimer = setTimeout(check, afterMs);
  }

  /** Ends the connection if its deadline has passed. Returns whether it lives on. */
  #enforceDeadline(): boolean {
    if (performance.now() >= this.#deadline) {
      this.end('no answer in time', this.#state === 'greeting' ? 'silent' : 'lost');
    }
    return this.#state !== 'ended';
  }
}

/** Returns the error of a call that has no connection. */
export const lossError = (reason: string): ZooKeeperError =>
  new ZooKeeperError('CONNECTION_LOSS', `There is no connection to ZooKeeper: ${reason}.`);
