// Calls to one protocol of one service. A channel opens connections as they are needed, opens a new
// one when its token changes, and finds the active RM among several.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Connection, type RpcSettings, type Server } from './connection.ts';
import { Unreachable } from './errors.ts';
import { askEach } from './failover.ts';
import { Handshake, type Exchange } from './handshake.ts';
import type { Token } from './records.ts';

/** Whom a channel calls, and how it logs in. */
export interface ChannelOptions {
  /** One server, or the RMs of which one is active. The channel reorders this list. */
  servers: Server[];
  protocol: string;
  settings: RpcSettings;
  /** Gives the token to log in with. It is read at each call. */
  token?: () => Token;
  /** Logs each connection in, if no token does. */
  exchange?: () => Exchange;
  /** Channels with a connection are in this set, so that their owner can close them all. */
  busy: Set<Channel>;
  /** Whether the owner is closed. */
  closed: () => boolean;
}

/** Makes calls over connections that come and go. */
export class Channel {
  /**
   * All open connections. One with an older token stays until its calls are answered and it has
   * idled.
   */
  readonly #connections = new Set<Connection>();
  readonly #newest = new Map<Server, Connection>();
  #closed = false;

  constructor(private readonly options: ChannelOptions) {}

  /**
   * Makes one call, trying each server at most once. Whether to try again is the caller's decision.
   */
  async call<Reply, T>(
    method: string,
    request: object,
    read: (reply: Reply) => T,
    token?: Token,
  ): Promise<T> {
    // Lets a hang-up that has already arrived be seen before we trust the connection with a call.
    // It takes two turns to be sure of passing the event loop's poll for I/O.
    if (this.#connections.size > 0) await nextTurn().then(() => nextTurn());

    return askEach(this.options.servers, (server) =>
      this.#connectionTo(server, token).call(method, request, read),
    );
  }

  close(): void {
    this.#closed = true;
    for (const connection of this.#connections) connection.close();
  }

  #connectionTo(server: Server, token = this.options.token?.()): Connection {
    const { protocol, settings, busy, exchange, closed } = this.options;
    if (this.#closed || closed()) throw new Unreachable('The Hadoop client is closed.', false);
    const newest = this.#newest.get(server);
    if (newest && isSame(newest.token, token)) return newest;

    const name = `org.apache.hadoop.yarn.api.${protocol}`;
    const handshake = token ? new Handshake(token, settings.protection) : exchange?.();
    const connection = new Connection(server, name, token, handshake, settings, () => {
      if (this.#newest.get(server) === connection) this.#newest.delete(server);
      this.#connections.delete(connection);
      if (this.#connections.size === 0) busy.delete(this);
    });
    this.#newest.set(server, connection);
    this.#connections.add(connection);
    busy.add(this);
    return connection;
  }
}

function isSame(a: Token | undefined, b: Token | undefined): boolean {
  return a && b ? a.identifier.equals(b.identifier) && a.password.equals(b.password) : a === b;
}
