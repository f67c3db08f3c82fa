// The sidecar's side of one run's nodes: it makes them, publishes endpoints, and watches workers.
import { MAX_REGISTRY_ENTRIES } from '../protocol/registry.ts';
import type { ReadyEndpoint, RegistryNews } from '../protocol/registry.ts';
import { type Auth, pathAcl, runAcls } from './access.ts';
import { ActiveSidecar, decode, type RunId, runPaths, sidecarPaths } from './layout.ts';
import { secure, secureWithChildren } from './secure.ts';
import { EndpointNodes } from './registry/endpoint-nodes.ts';
import { GroupNodes } from './registry/group-nodes.ts';
import { RankNodes } from './registry/rank-nodes.ts';
import { Tree } from './registry/tree.ts';
import { removeRun } from './runs.ts';
import { hasCode, ignoring, type Session, ZooKeeperError } from './session.ts';
import { Ephemeral } from './session/ephemeral.ts';
import { Upkeep } from './session/upkeep.ts';

/** Changes are read this long after the first, so a crowd of workers costs a few listings. */
const BATCH_MS = 250;

export interface RunRegistryOptions extends RunId {
  epoch: number;
  url: string;
  /** The credentials that the session was opened with. */
  auth?: Auth;
  /** The workers' credential, or `ANYONE`. By default it is derived from `auth`. */
  credential?: string;
  onNews(news: RegistryNews): void;
  log(message: string): void;
}

/** What has to be read again. `all` also makes any of the run's nodes that are missing. */
type Part = 'all' | 'ranks' | 'groups' | 'endpoints';

/**
 * Keeps one run's nodes in order, in the background. No method waits for a connection, or fails for
 * want of one.
 */
export class RunRegistry {
  readonly #options: RunRegistryOptions;
  readonly #tree: Tree;
  readonly #ranks: RankNodes;
  readonly #groups: GroupNodes;
  readonly #endpoints: EndpointNodes;
  readonly #live: Ephemeral;
  readonly #upkeep: Upkeep;
  readonly #stops: (() => void)[];
  readonly #gathering = new Set<Part>();
  readonly #due = new Set<Part>(['all']);
  #batch?: NodeJS.Timeout;
  #hasReported = false;
  #closed?: Promise<void>;

  constructor(session: Session, options: RunRegistryOptions) {
    const { url, epoch } = options;
    const paths = runPaths(options);
    this.#options = options;
    this.#tree = new Tree(session, paths, runAcls(options));
    this.#ranks = new RankNodes(this.#tree, () => this.#soon('ranks'));
    this.#groups = new GroupNodes(this.#tree, () => this.#soon('groups'));
    this.#endpoints = new EndpointNodes(this.#tree);
    this.#upkeep = new Upkeep(session, () => this.#step(), this.#report);
    this.#live = new Ephemeral(session, paths.live, JSON.stringify({ url, epoch }), {
      acl: this.#tree.acls.own,
      replaces: (existing) => (decode(ActiveSidecar, existing)?.epoch ?? -1) < epoch,
      onHeld: () => this.#now('all'),
      onError: this.#report,
    });

    const { changes } = session;
    const folders = { ranks: paths.owners, groups: paths.groups, endpoints: paths.endpoints };
    this.#stops = [
      session.on('suspended', () => this.#due.add('all')),
      changes.on(sidecarPaths(options.cluster).active, () => this.#upkeep.wake()),
      ...(['ranks', 'groups', 'endpoints'] as const).map((part) =>
        changes.on(folders[part], (change) => this.#soon(change === 'deleted' ? 'all' : part)),
      ),
      ...this.#fixtures().map((path) =>
        changes.on(path, (change) => change === 'deleted' && this.#soon('all')),
      ),
    ];
  }

  /** Replaces the whole set of endpoints to publish. */
  setEndpoints(all: Iterable<ReadyEndpoint>): void {
    this.#endpoints.set(all);
    this.#upkeep.wake();
  }

  /** Adds and withdraws some endpoints. */
  updateEndpoints(ready: ReadyEndpoint[], goneContainers: string[]): void {
    this.#endpoints.update(ready, goneContainers);
    this.#upkeep.wake();
  }

  /** Stops, and removes only `live`. The other nodes stay for the next sidecar. */
  close(): Promise<void> {
    return (this.#closed ??= (async () => {
      await Promise.all([this.#upkeep.stop(), this.#live.release()]);
      clearTimeout(this.#batch);
      for (const stop of this.#stops) stop();
      this.#ranks.stop();
      this.#groups.stop();
    })());
  }

  /**
   * Removes the nodes of a run that has ended. With no connection it resolves at once, and goes on
   * when there is one.
   */
  async remove(): Promise<void> {
    const { session } = this.#tree;
    await this.close();
    await session.tidyUp(() => removeRun(session, this.#options), this.#report);
  }

  readonly #report = ({ message }: Error): void =>
    this.#options.log(`The registry of ${this.#options.app}: ${message}`);

  /** Returns the nodes that need a watch of their own, as no listing would show their deletion. */
  #fixtures(): string[] {
    const { run, tickets, names, held, open } = this.#tree.paths;
    return [run, tickets, names, held, open];
  }

  #now(...parts: Part[]): void {
    for (const part of parts) this.#due.add(part);
    this.#upkeep.wake();
  }

  #soon(part: Part): void {
    this.#gathering.add(part);
    this.#batch ??= setTimeout(() => {
      this.#batch = undefined;
      this.#now(...this.#gathering);
      this.#gathering.clear();
    }, BATCH_MS).unref();
  }

  async #step(): Promise<void> {
    const due = new Set(this.#due);
    this.#due.clear();
    try {
      await this.#bringUpToDate(due);
    } catch (error) {
      this.#due.add('all');
      if (!hasCode(error, 'NO_NODE')) throw error;
      // Somebody is deleting the tree.
      this.#soon('all');
    }
  }

  async #bringUpToDate(due: Set<Part>): Promise<void> {
    const { session, paths, acls } = this.#tree;
    const all = due.has('all');
    if (all) {
      // A replaced sidecar must not make the run again. Its successor may have removed it, and then
      // there is no `live` node by which to notice the successor.
      if (await this.#isReplaced()) return void this.#due.add('all');
      await session.ensurePath(paths.run, pathAcl(acls.own));
      await this.#watch([paths.run]);
    }
    // A sidecar that has been replaced must not undo its successor's work.
    if (!this.#live.held) return;

    if (all) {
      for (const path of [paths.endpoints, paths.ranks]) await this.#tree.put(path, acls.own);
      const shared = [paths.tickets, paths.names, paths.owners, paths.held, paths.groups];
      await Promise.all(shared.map((path) => this.#tree.put(path, acls.folder)));
      if (this.#options.auth) await this.#secure(shared).catch(this.#unlessRefused);
    }
    if (all || due.has('ranks')) await this.#ranks.read(all);
    if (all || due.has('groups')) await this.#groups.read();
    if (all || due.has('endpoints')) await this.#endpoints.read();
    await this.#endpoints.write(() => !this.#live.held);
    if (all) {
      // `open` comes last. After a loss of data, a worker could otherwise draw a rank that is
      // taken.
      await this.#tree.put(paths.open, acls.own);
      await this.#watch(this.#fixtures());
    }
    if (all || due.has('ranks') || due.has('groups')) this.#tell();
  }

  /** Takes over the nodes that an earlier sidecar made with other credentials, or with none. */
  async #secure(shared: string[]): Promise<void> {
    const { session, paths, acls } = this.#tree;
    await Promise.all([
      ...[paths.app, paths.run, paths.ranks, paths.open].map((path) =>
        secure(session, path, acls.own),
      ),
      ...shared.map((path) => secure(session, path, acls.folder)),
      secureWithChildren(session, paths.endpoints, acls.own),
    ]);
  }

  /** Logs a node whose ACL cannot be changed, which is no reason to keep the workers waiting. */
  readonly #unlessRefused = (error: unknown): void => {
    if (!hasCode(error, 'NO_AUTH')) throw error;
    this.#report(error);
  };

  /** Whether a sidecar with a later epoch is active. It leaves a watch on that. */
  async #isReplaced(): Promise<boolean> {
    const { cluster, epoch } = this.#options;
    const { watching } = this.#tree.session;
    const active = await watching.get(sidecarPaths(cluster).active).catch(ignoring('NO_AUTH'));
    return (decode(ActiveSidecar, active?.data)?.epoch ?? epoch) > epoch;
  }

  async #watch(paths: string[]): Promise<void> {
    const { watching } = this.#tree.session;
    const stats = await Promise.all(paths.map((path) => watching.exists(path)));
    if (stats.includes(undefined)) throw new ZooKeeperError('NO_NODE', 'A node was deleted.');
  }

  /**
   * Reports the changed ranks and groups in batches. The first report replaces all earlier ones.
   */
  #tell(): void {
    const [ranks, groups] = [this.#ranks.take(), this.#groups.take()];
    while (!this.#hasReported || ranks.length + groups.length > 0) {
      const news: RegistryNews = { ranks: ranks.splice(0, MAX_REGISTRY_ENTRIES), groups: [] };
      news.groups = groups.splice(0, MAX_REGISTRY_ENTRIES - news.ranks.length);
      if (!this.#hasReported) news.reset = true;
      this.#hasReported = true;
      this.#upkeep.tell(() => this.#options.onNews(news));
    }
  }
}
