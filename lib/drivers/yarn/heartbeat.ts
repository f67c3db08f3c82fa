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

/** One run's view of the cluster. */
export interface Books {
  run: RunRef;
  checkpoint: Checkpoint;
  asks: AskTable;
  blacklist: Blacklist;
  containers: Containers;
  hosts: HostNews;
  waitReasons: YarnWaitReasons;
}

/** A grant, and if it is of use, the request that it serves and the ports held for it. */
interface Claim {
  granted: Granted;
  request?: CommandOf<'request'>;
  ports?: Record<string, number>;
}

/** The RM makes a grant's token as it delivers it. */
const asListed = ({ id, token }: Granted): Listed => ({ id, token, delivered: Boolean(token) });

export class Heartbeat {
  #nodeCount?: number;
  /** A list of nodes from before this says nothing new about the NM tokens. */
  #tokensJudgedAt: number;

  constructor(
    private readonly cluster: Cluster,
    private readonly session: Session,
    private readonly books: Books,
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
    const { session, books } = this;
    // This stores a new token. And a sidecar that has been replaced gets no further.
    const listed = this.cluster.nodes.refresh(isNew ? this.cluster.nodeHeartbeatMs : 0);
    await session.during(Promise.all([books.checkpoint.commit(), listed]));
    books.asks.restart();
    books.blacklist.restart();
    const last = isNew ? undefined : await session.lastReply();
    if (last) await session.during(this.#digest(last));

    const { live, ...admission } =
      last && this.holder
        ? await session.during(this.holder.resume())
        : await this.#register(trackingUrl);
    this.#reportHosts(admission);
    if (isNew) return admission;
    // Endings first, as the RM knows causes that an NM does not, such as preemption.
    const reply = await session.allocate(NO_CHANGES, this.progress());
    await session.during(this.#digest(reply));
    const ended = new Set(reply.completed.map(({ id }) => id));
    const all = live?.concat(reply.allocated.map(asListed));
    await session.during(books.containers.audit(all?.filter(({ id }) => !ended.has(id))));
    return admission;
  }

  /** Says whether anything happened, in which case more is likely to. */
  async beat(admission: Admission): Promise<boolean> {
    const { session } = this;
    const { checkpoint, asks, blacklist, containers } = this.books;
    await this.cluster.nodes.refresh(NODES_MAX_AGE_MS);
    this.#forgetGoneNodes();
    this.#reportHosts(admission);
    if (blacklist.shun(this.cluster.silent.hosts)) asks.reconsider();
    await asks.plan(admission, blacklist.hosts, blacklist.plan(asks.insisted()));
    // A release kills, and a sidecar that has been replaced takes its successor's containers for
    // strays. It gets no further than a commit.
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
    // Only now, as a grant in this reply may be for an ask that the call withdrew.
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

  /** Resolves once all that the RM sends only once is stored. It is safe to repeat. */
  async #digest(reply: Allocation): Promise<void> {
    const { asks, checkpoint, containers } = this.books;
    const { allocated, completed, amrmToken } = reply;
    this.cluster.nodes.update(reply.updatedNodes);
    this.#keep(reply.nmTokens);
    if (amrmToken && checkpoint.put('amrm-token', '', amrmToken)) {
      this.session.master.useToken(amrmToken);
    }
    // With no record, it is an earlier holder.
    for (const id of reply.latecomers) if (!containers.get(id)) containers.giveBack(id);
    const fresh = allocated.filter(({ id }) => !containers.get(id));
    await containers.complete(completed);
    const ended = new Set(completed.map(({ id }) => id));
    for (const { id, askId } of fresh) if (ended.has(id)) asks.spend(askId);
    const alive = fresh.filter(({ id }) => !ended.has(id));
    const claims = await Promise.all(alive.map((granted) => this.#claim(granted)));
    // With no wait before the commit, so that the functions get each grant along with its record.
    const taken = claims.map((claim) => this.#take(claim));
    const warned = containers.markPreempted(reply.wantedBack);
    if (checkpoint.due || allocated.length + completed.length > 0) await checkpoint.commit();
    for (const container of [...taken, ...warned]) container?.begin();
  }

  async #claim(granted: Granted): Promise<Claim> {
    const { asks, blacklist, run } = this.books;
    const request = asks.spend(granted.askId);
    if (!request || (request.relax && blacklist.hosts.has(granted.host))) return { granted };
    return { granted, request, ports: await this.cluster.ports.claim(run, request, granted.host) };
  }

  /** A grant of no use is given back here, and its request asked for again if it still waits. */
  #take({ granted, request, ports }: Claim): Container | undefined {
    const { asks, containers } = this.books;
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
    for (const { node, token } of tokens) this.books.checkpoint.put('nm-token', node, token);
    if (tokens.length > 0) this.#tokensJudgedAt = this.cluster.clock.elapsed();
  }

  /** The RM sends a new token for a node that has registered again. */
  #forgetGoneNodes(): void {
    const { nodes } = this.cluster;
    if (nodes.listedAt <= this.#tokensJudgedAt) return;
    this.#tokensJudgedAt = nodes.listedAt;
    this.books.containers.forgetNodes((node) => nodes.isGone(node));
  }

  #reportHosts({ maximum: { memoryMb, vcores } }: Admission): void {
    const news = this.books.hosts.news({ memoryMb, vcores });
    if (news) this.listener.report(news);
  }

  #explain({ queue }: Admission, { allocated, headroom }: Allocation): void {
    const { asks, containers, waitReasons } = this.books;
    const roles = new Map(asks.held);
    for (const { record, trouble } of containers.all) {
      if (trouble && !roles.has(record.role)) roles.set(record.role, trouble);
    }
    const unmetMb = allocated.length > 0 ? undefined : asks.leastMemoryMb;
    const { nodes, silent } = this.cluster;
    const shunning = asks.waiting ? silent.words : undefined;
    waitReasons.update(roles, { queue, unmetMb, headroom, trouble: nodes.trouble, shunning });
  }
}
