// A ZooKeeper session that can be trusted. docs/internals/zookeeper-session.md says against what.
import { Calls } from './session/calls.ts';
import { Hold, type HoldOptions } from './session/hold.ts';
import { Link, type SessionEvent, type SessionOptions } from './session/link.ts';
import { retrying, whenConnected } from './session/waiting.ts';
import {
  type ChildrenListener,
  type DataListener,
  watchChildren,
  watchData,
  type WatchOptions,
} from './session/watch.ts';

export { digestAcl, OPEN, WORLD_READABLE, type Acl, type PathAcl } from './session/acl.ts';
export { MAX_CALL_BYTES, type Operation, type Stat, type Znode } from './session/calls.ts';
export { hasCode, ignoring, ZooKeeperError } from './session/error.ts';
export { sequenceOf } from './session/sequential.ts';
export type { Hold, SessionOptions };

/**
 * Connects in the background until closed, with a new session whenever the server has ended the
 * old. The plain calls fail with CONNECTION_LOSS while there is no connection: see `retrying`.
 */
export class Session extends Calls {
  /** For the recipes in this folder that need more than the calls. */
  readonly link: Link;

  constructor(options: SessionOptions) {
    const link = new Link(options);
    super(link.send, link.address.chroot);
    this.link = link;
  }

  /** True only while the server cannot yet have expired the session. */
  get connected(): boolean {
    return this.link.connected;
  }

  /** As in `Stat.owner`. Nothing before the first connection. */
  get id(): string | undefined {
    return this.link.id;
  }

  /** What the server granted, or until it has, what was asked for. */
  get timeoutMs(): number {
    return this.link.timeoutMs;
  }

  /** Gives the way to stop listening. */
  on(event: SessionEvent, listener: () => void): () => void {
    return this.link.events.on(event, listener);
  }

  /** Rejects if the session is closed, or its chroot cannot be made. */
  whenConnected(signal?: AbortSignal): Promise<void> {
    return whenConnected(this.link, signal);
  }

  /** Runs `work` when connected, and again after each CONNECTION_LOSS. It must bear repeating. */
  retrying<Result>(work: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    return retrying(this.link, work, signal);
  }

  /** Keeps an ephemeral at `path` whenever its parent exists, until released. */
  hold(path: string, data: string, options: HoldOptions = {}): Hold {
    return new Hold(this.link, path, data, options);
  }

  /** Tells the value now, after changes, and in each new session. Gives the way to stop. */
  watchData(path: string, listener: DataListener, options: WatchOptions = {}): () => void {
    return watchData(this.link, path, listener, options);
  }

  /** As `watchData`, for the sorted names of the children. */
  watchChildren(path: string, listener: ChildrenListener, options: WatchOptions = {}): () => void {
    return watchChildren(this.link, path, listener, options);
  }

  /** With a connection, the ephemerals are gone when it resolves. Without, they expire. */
  close(): Promise<void> {
    return this.link.close();
  }
}
