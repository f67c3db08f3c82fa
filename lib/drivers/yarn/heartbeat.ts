// One exchange with the scheduler: what is stored before it, what it sends, and what its reply means.
import type { RunListener } from '../../protocol/driver.ts';
import type { CommandOf, RunRef } from '../../protocol/rm.ts';
import type { HostNews } from '../kit/host-news.ts';
import { sentence } from '../kit/sentence.ts';
import type { AskTable } from './ask-table.ts';
import type { Blacklist } from './blacklist.ts';
import type { Checkpoint } from './checkpoint.ts';
import type { Cluster } from './cluster.ts';
import type { Container } from './container.ts';
import type { Containers, Listed } from './containers.ts';
import type { Admission } from './hadoop/master.ts';
import type { Allocation, Container as Granted, NmToken } from './hadoop/records.ts';
import type { YarnWaitReasons } from './wait-reasons.ts';
import type { Holder } from './holder/holder.ts';
import { NODES_MAX_AGE_MS } from './nodes.ts';
import { isRemote } from './refusals.ts';
import { BAD_ASK, NO_CHANGES, type Session } from './session.ts';

/** What one run wants of the cluster and has there. It outlives each `Heartbeat`. */
export interface RunTables {
  run: RunRef;
  checkpoint: Checkpoint;
  asks: AskTable;
  blacklist: Blacklist;
  containers: Containers;
  hosts: HostNews;
  waitReasons: YarnWaitReasons;
}

/** A grant, and if it is of use, the request that it serves and the ports held for it. */
interface Match {
  granted: Granted;
  request?: CommandOf<'request'>;
  ports?: Record<string, number>;
}

/** Converts a grant for an audit. The RM makes a grant's token as it delivers it. */
const asListed = ({ id, token }: Granted): Listed => ({ id, token, delivered: Boolean(token) });

/**
 * Keeps a run's tables and the RM in step. After any failure a new one is made, and begins with
 * `synchronize`.
 */
export class Heartbeat {
  #nodeCount?: number;
  /** A list of nodes from before this says nothing new about the NM tokens. */
  #tokensJudgedAt: number;

  constructor(
    private readonly cluster: Cluster,
    private readonly session: Session,
    private readonly tables: RunTables,
    private readonly listener: RunListener,
    private readonly progress: () => number,
    private readonly holder: Holder | undefined,
  ) {
    this.#tokensJudgedAt = cluster.clock.elapsed();
  }

  /**
   * Brings both sides into step, whatever went before: a new application, a sidecar that died, a
   * lost reply, or an RM that restarted.
   */
  async synchronize(trackingUrl: string, isNew: boolean): Promise<Admission> {
    const { session, tables } = this;
    const listed = this.cluster.nodes.refresh(isNew ? this.cluster.nodeHeartbeatMs : 0);
    // The commit stores a new token before registering hides it. It also stops a sidecar that has
    // been replaced, which would otherwise take the conversation with the RM from its successor.
    await session.during(Promise.all([tables.checkpoint.commit(), listed]));
    tables.asks.restart();
    tables.blacklist.restart();
    const last = isNew ? undefined : await session.lastReply();
    if (last) await session.during(this.#digest(last));

    const { live, ...admission } =
      last && this.holder
        ? await session.during(this.holder.resume())
        : await this.#register(trackingUrl);
    this.#reportHosts(admission);
    if (isNew) return admission;
    // Endings are fetched before the audit, as the RM knows causes that an NM does not, such as preemption.
    const reply = await session.allocate(NO_CHANGES, this.progress());
    await session.during(this.#digest(reply));
    const ended = new Set(reply.completed.map(({ id }) => id));
    const all = live?.concat(reply.allocated.map(asListed));
    await session.during(tables.containers.audit(all?.filter(({ id }) => !ended.has(id))));
    return admission;
  }

  /**
   * Sends the changes and takes the reply. Returns whether anything happened, as more is then
   * likely to.
   */
  async beat(admission: Admission): Promise<boolean> {
    const { session } = this;
    const { checkpoint, asks, blacklist, containers } = this.tables;
    await this.cluster.nodes.refresh(NODES_MAX_AGE_MS);
    this.#forgetGoneNodes();
    this.#reportHosts(admission);
    if (blacklist.shun(this.cluster.silent.hosts)) asks.reconsider();
    await asks.plan(admission, blacklist.hosts, blacklist.plan(asks.insisted()));
    // This is the fence. A replaced sidecar has no record of the containers that its successor was
    // granted, so it would release them, and the RM would kill them. Its commit never resolves, so
    // it stops here. The list is copied first: a release added during the commit has passed no fence.
    const release = [...containers.releases];
    if (checkpoint.due || release.length > 0) await session.during(checkpoint.commit());

    const [asking, barring] = [asks.batch(), blacklist.batch()];
    let reply: Allocation;
    try {
      const changes = { asks: asking.rows, blacklist: barring, release };
      reply = await session.allocate(changes, this.progress());
    } catch (error) {
      const reason = `YARN refuses the request: ${sentence(error)}`;
      if (isRemote(error, ...BAD_ASK) && asking.refused(reason)) return true;
      throw error;
    }
    barring.accepted();
    for (const id of release) containers.releases.delete(id);
    await session.during(this.#digest(reply));
    // Withdrawn asks are forgotten only now, as a grant in this reply may be for one of them.
    asking.accepted();

    if (reply.nodeCount !== (this.#nodeCount ??= reply.nodeCount))
      await this.cluster.nodes.refresh(0);
    this.#nodeCount = reply.nodeCount;
    this.#reportHosts(admission);
    this.#explain(admission, reply);
    return asking.rows.length + release.length + reply.allocated.length > 0;
  }

  async #register(trackingUrl: string): Promise<Admission & { live: Listed[] }> {
    const { live, nmTokens, ...admission } = await this.session.register(trackingUrl);
    this.#keep(nmTokens);
    return { ...admission, live: this.holder?.registered(admission, live) ?? live.map(asListed) };
  }

  /**
   * Takes in a reply, and resolves once all that the RM sends only once is stored. The next call
   * acknowledges the reply, so it must wait for this. A repeat is safe.
   */
  async #digest(reply: Allocation): Promise<void> {
    const { asks, checkpoint, containers } = this.tables;
    const { allocated, completed, amrmToken } = reply;
    this.cluster.nodes.update(reply.updatedNodes);
    this.#keep(reply.nmTokens);
    if (amrmToken && checkpoint.put('amrm-token', '', amrmToken)) {
      this.session.master.useToken(amrmToken);
    }
    // A container of an earlier attempt that has no record is that attempt's holder.
    for (const id of reply.latecomers) if (!containers.get(id)) containers.giveBack(id);
    const fresh = allocated.filter(({ id }) => !containers.get(id));
    await containers.complete(completed);
    const ended = new Set(completed.map(({ id }) => id));
    for (const { id, askId } of fresh) if (ended.has(id)) asks.spend(askId);
    const alive = fresh.filter(({ id }) => !ended.has(id));
    const matches = await Promise.all(alive.map((granted) => this.#match(granted)));
    // Nothing is awaited from here to the commit, so that the functions store each grant with its record.
    const taken = matches.map((match) => this.#take(match));
    const warned = containers.markPreempted(reply.wantedBack);
    if (checkpoint.due || allocated.length + completed.length > 0) await checkpoint.commit();
    for (const container of [...taken, ...warned]) container?.begin();
  }

  /** Finds the request that a grant serves, and ports for it on the grant's host. */
  async #match(granted: Granted): Promise<Match> {
    const { asks, blacklist, run } = this.tables;
    const request = asks.spend(granted.askId);
    if (!request || (request.relax && blacklist.hosts.has(granted.host))) return { granted };
    return { granted, request, ports: await this.cluster.ports.choose(run, request, granted.host) };
  }

  /**
   * Makes a container of a grant. One of no use is given back, and its request asked for again if
   * it still waits.
   */
  #take({ granted, request, ports }: Match): Container | undefined {
    const { asks, containers } = this.tables;
    const { id, host } = granted;
    if (request && ports && asks.wants(request.request)) {
      asks.drop(request.request);
      return containers.take(granted, request, ports);
    }
    if (ports) this.cluster.ports.book.free(host, Object.values(ports));
    containers.giveBack(id);
    return undefined;
  }

  #keep(tokens: NmToken[]): void {
    for (const { node, token } of tokens) this.tables.checkpoint.put('nm-token', node, token);
    if (tokens.length > 0) this.#tokensJudgedAt = this.cluster.clock.elapsed();
  }

  /**
   * Drops the tokens of nodes that have left. The RM sends a new one for a node that registers
   * again.
   */
  #forgetGoneNodes(): void {
    const { nodes } = this.cluster;
    if (nodes.listedAt <= this.#tokensJudgedAt) return;
    this.#tokensJudgedAt = nodes.listedAt;
    this.tables.containers.forgetNodes((node) => nodes.isGone(node));
  }

  #reportHosts({ maximum: { memoryMb, vcores } }: Admission): void {
    const news = this.tables.hosts.news({ memoryMb, vcores });
    if (news) this.listener.report(news);
  }

  /** Reports why the run still waits, if it does. */
  #explain({ queue }: Admission, { allocated, headroom }: Allocation): void {
    const { asks, containers, waitReasons } = this.tables;
    const roles = new Map(asks.heldBack);
    for (const { record, trouble } of containers.all) {
      if (trouble && !roles.has(record.role)) roles.set(record.role, trouble);
    }
    const unmetMb = allocated.length > 0 ? undefined : asks.leastMemoryMb;
    const { nodes, silent } = this.cluster;
    const shunning = asks.waiting ? silent.words : undefined;
    waitReasons.update(roles, { queue, unmetMb, headroom, trouble: nodes.trouble, shunning });
  }
}
