// ZooKeeper's calls as promises, with text for data, below a chroot.
import zookeeper from 'node-zookeeper-client';
import type { ACL, Client, Stat as RawStat, Transaction } from 'node-zookeeper-client';
import { OPEN, type Acl, type PathAcl } from './acl.ts';
import { setLastVersion } from './client.ts';
import type { Done, Request } from './connection.ts';
import { hasCode, ignoring, refusal, ZooKeeperError } from './error.ts';
import { checkPath, childOf, parentOf } from './path.ts';

/** The most that one call may carry. A server hangs up on a packet of 1 MiB (fault 11). */
export const MAX_CALL_BYTES = 900_000;
/** More than the lengths, flags and headers that go with an operation or an entry of its ACL. */
const FRAMING_BYTES = 32;
/** How often `ensurePath` and `removeTree` try again when another client undoes their work. */
const MAX_RACES = 20;
const ANY_VERSION = -1;

const MODES = {
  persistent: 0,
  ephemeral: 1,
  'persistent-sequential': 2,
  'ephemeral-sequential': 3,
};

export interface CreateOptions {
  mode?: keyof typeof MODES;
  /** The node's ACL. By default it is open to all. */
  acl?: Acl;
}

/** One part of a transaction. */
export type Operation =
  | ({ op: 'create'; path: string; data?: string } & CreateOptions)
  | { op: 'set'; path: string; data: string; version?: number }
  | { op: 'remove' | 'check'; path: string; version?: number };

export interface Stat {
  version: number;
  childCount: number;
  /** The id of the session that an ephemeral belongs to. */
  owner?: string;
  /** The zxids of its creation and of its last write. */
  created: bigint;
  written: bigint;
}

export interface Znode {
  data: string;
  stat: Stat;
}

type Send = <Result>(request: Request<Result>) => Promise<Result>;

/** The calls on nodes. Each is sent once, and fails with a `ZooKeeperError`. */
export class Calls {
  readonly #send: Send;
  readonly #chroot: string;
  /** The client asks the server for a watch if it is given any function. */
  readonly #watcher: () => void;

  /** With `watching`, each read leaves a watch on the server. */
  constructor(send: Send, chroot: string, { watching = false } = {}) {
    this.#send = send;
    this.#chroot = chroot;
    this.#watcher = (watching ? () => {} : undefined) as () => void;
  }

  /** Reads a node. Returns undefined if it is missing. */
  get(path: string): Promise<Znode | undefined> {
    return this.#call<Znode>('read', { path }, (client, full, done) =>
      client.getData(full, this.#watcher, (error, data, stat) =>
        done(error, stat && { data: data?.toString() ?? '', stat: readStat(stat) }),
      ),
    ).catch(ignoring('NO_NODE'));
  }

  /** Reads a node's stat. Returns undefined if it is missing. */
  exists(path: string): Promise<Stat | undefined> {
    return this.#call<Stat | undefined>('read', { path }, (client, full, done) =>
      client.exists(full, this.#watcher, (error, stat) =>
        done(error, stat ? readStat(stat) : undefined),
      ),
    );
  }

  /** Returns the sorted names of a node's children, or undefined if it is missing. */
  async children(path: string): Promise<string[] | undefined> {
    const names = await this.#call<string[]>('list', { path }, (client, full, done) =>
      client.getChildren(full, this.#watcher, done),
    ).catch(ignoring('NO_NODE'));
    return names?.sort();
  }

  /**
   * Creates a node, and returns its path. Give a sequential node a name by which it can be found if
   * the reply is lost.
   */
  async create(
    path: string,
    data = '',
    { mode = 'persistent', acl = OPEN }: CreateOptions = {},
  ): Promise<string> {
    const made = await this.#call<string>('create', { path, data, acl }, (client, full, done) =>
      client.create(full, Buffer.from(data), rawAcl(acl), MODES[mode], done),
    );
    return made.slice(this.#chroot.length);
  }

  set(path: string, data: string, version = ANY_VERSION): Promise<Stat> {
    return this.#call<Stat>('write', { path, data, version }, (client, full, done) =>
      client.setData(full, Buffer.from(data), version, (error, stat) =>
        done(error, stat && readStat(stat)),
      ),
    );
  }

  remove(path: string, version = ANY_VERSION): Promise<void> {
    return this.#call<void>('remove', { path, version }, (client, full, done) =>
      client.remove(full, version, (error) => done(error)),
    );
  }

  /**
   * Reads a node's ACL, or undefined if it is missing. A server hides digests from those who may
   * not change the ACL.
   */
  getAcl(path: string): Promise<Acl | undefined> {
    return this.#call<Acl>('read the ACL of', { path }, (client, full, done) =>
      client.getACL(full, (error, acl) => done(error, acl && readAcl(acl))),
    ).catch(ignoring('NO_NODE'));
  }

  async setAcl(path: string, acl: Acl): Promise<void> {
    await this.#call<unknown>('set the ACL of', { path, acl }, (client, full, done) =>
      client.setACL(full, rawAcl(acl), ANY_VERSION, done),
    );
  }

  /**
   * Does all of the operations or none. Returns their paths, which for a sequential create is the
   * one made.
   */
  async multi(operations: Operation[]): Promise<string[]> {
    if (!operations[0]) return [];
    this.#check(operations);
    const results = await this.#send<{ path?: string; err?: number }[]>({
      verb: 'change',
      path: operations[0].path,
      send: (client, done) => {
        const transaction = client.transaction();
        for (const operation of operations) add(transaction, operation, this.#full(operation.path));
        transaction.commit((error, results) => done(results ? null : error, results));
      },
    });
    return operations.map(({ op, path }, index) => {
      const { err, path: made } = results[index]!;
      if (err)
        throw (
          refusal(err, op, path) ??
          new ZooKeeperError('CONNECTION_LOSS', `ZooKeeper gave error ${err}.`)
        );
      return made?.slice(this.#chroot.length) ?? path;
    });
  }

  /** Creates what is missing of `path`, with `acl`. What exists keeps its own; a chroot is open. */
  async ensurePath(path: string, acl?: PathAcl): Promise<void> {
    if (path === '/') {
      if (this.#chroot) await new Calls(this.#send, '').ensurePath(this.#chroot);
      return;
    }
    for (let race = 0; ; race++) {
      try {
        const own = typeof acl === 'function' ? acl(path) : acl;
        return void (await this.create(path, '', { acl: own }).catch(ignoring('NODE_EXISTS')));
      } catch (error) {
        // The server checks the parent's ACL before it looks for the node.
        if (hasCode(error, 'NO_AUTH') && (await this.exists(path))) return;
        if (!hasCode(error, 'NO_NODE') || race === MAX_RACES) throw error;
      }
      await this.ensurePath(parentOf(path), acl);
    }
  }

  /** Removes `path` and all below it, leaves first and not atomically. It may be missing. */
  async removeTree(path: string): Promise<void> {
    if (path === '/')
      throw new ZooKeeperError('BAD_ARGUMENTS', 'The root cannot be removed.', path);
    for (let race = 0; ; race++) {
      try {
        return await this.remove(path).catch(ignoring('NO_NODE'));
      } catch (error) {
        if (!hasCode(error, 'NOT_EMPTY') || race === MAX_RACES) throw error;
      }
      const names = (await this.children(path)) ?? [];
      await Promise.all(names.map((name) => this.removeTree(childOf(path, name))));
    }
  }

  async #call<Result>(
    verb: string,
    parts: Parts,
    send: (client: Client, full: string, done: Done<Result>) => void,
  ): Promise<Result> {
    this.#check([parts]);
    const { path } = parts;
    return this.#send({ verb, path, send: (client, done) => send(client, this.#full(path), done) });
  }

  #full(path: string): string {
    return path === '/' ? this.#chroot || path : this.#chroot + path;
  }

  /** Refuses a call that is malformed or too large, before it can cost the connection. */
  #check(operations: Parts[]): void {
    let bytes = 0;
    for (const { path, data = '', acl = OPEN, version = ANY_VERSION } of operations) {
      checkPath(path);
      if (version !== (version | 0))
        throw new ZooKeeperError('BAD_ARGUMENTS', `${version} is not a version.`, path);
      if (acl.length === 0)
        throw new ZooKeeperError('INVALID_ACL', `The ACL for ${path} is empty.`, path);
      const texts = [this.#full(path), data, ...acl.map(({ scheme, id }) => scheme + id)];
      for (const text of texts) bytes += FRAMING_BYTES + Buffer.byteLength(text);
      if (bytes <= MAX_CALL_BYTES) continue;
      const message = `A call to ZooKeeper may hold ${MAX_CALL_BYTES} bytes, and the one for ${path} holds more.`;
      throw new ZooKeeperError('TOO_LARGE', message, path);
    }
  }
}

interface Parts {
  path: string;
  data?: string;
  acl?: Acl;
  version?: number;
}

function add(transaction: Transaction, operation: Operation, path: string): void {
  if (operation.op === 'create') {
    const { data = '', acl = OPEN, mode = 'persistent' } = operation;
    transaction.create(path, Buffer.from(data), rawAcl(acl), MODES[mode]);
    return;
  }
  if (operation.op === 'set') transaction.setData(path, Buffer.from(operation.data));
  else transaction[operation.op](path);
  setLastVersion(transaction, operation.version ?? ANY_VERSION);
}

const rawAcl = (acl: Acl): ACL[] =>
  acl.map(
    ({ scheme, id, permissions }) => new zookeeper.ACL(permissions, new zookeeper.Id(scheme, id)),
  );

const readAcl = (acl: ACL[]): Acl =>
  // The client's types name the field `perms`, and its code `permission`.
  (acl as unknown as { permission: number; id: { scheme: string; id: string } }[]).map(
    ({ permission, id: { scheme, id } }) => ({ scheme, id, permissions: permission }),
  );

function readStat(stat: RawStat): Stat {
  return {
    version: stat.version,
    childCount: stat.numChildren,
    owner: stat.ephemeralOwner.readBigInt64BE() ? stat.ephemeralOwner.toString('hex') : undefined,
    created: stat.czxid.readBigInt64BE(),
    written: stat.mzxid.readBigInt64BE(),
  };
}
