// One run's waiting requests, and the asks that stand for them at the RM. An ask never changes: it
// is withdrawn, and another with a new id takes its place.
import type { CommandOf } from '../../protocol/rm.ts';
import { type Limits, priorityOf, resourceOf, rowsOf, withdrawalOf } from './ask-rows.ts';
import type { Checkpoint } from './checkpoint.ts';
import type { Cluster } from './cluster.ts';
import type { Ask } from './hadoop/records.ts';
import { type Course, Steering } from './steering.ts';

/** The scheduler walks an app's keys at every node heartbeat, so the rest wait here. */
const MAX_ASKS_PER_ROLE = 500;

/** An operator may have added the label or raised the limit by then. */
const REFUSED_MS = 30_000;

/** In node heartbeats: how long our own choice of nodes has to be met. */
const PATIENCE = { one: 3, many: 10 };

type Request = CommandOf<'request'>;

/** A waiting request, and its ask if it has one. */
interface Want {
  request: Request;
  ask?: OpenAsk;
  /** A node was once picked for it, so its next ask picks none. */
  picked?: boolean;
}

/** An ask that has been neither met nor withdrawn. */
interface OpenAsk {
  askId: number;
  priority: number;
  want: Want;
  /** What the RM checks. It refuses all asks of one kind, or none. */
  kind: string;
  /** Its rows, until the RM has them. */
  rows?: Ask[];
  /** When it is made anew, if its nodes were our own choice. */
  expiresAt?: number;
}

/** One allocate's share of the table. */
export interface AskBatch {
  rows: Ask[];
  accepted(): void;
  /** Notes that the RM refused the call. Returns whether the batch had an ask to blame. */
  refused(reason: string): boolean;
}

/**
 * Turns requests into asks. `plan` makes them, and `batch` gives those that the RM has yet to hear
 * of.
 */
export class AskTable {
  /** Why a role's requests are not with the RM, as of the last plan. */
  readonly heldBack = new Map<string, string>();
  readonly #wants = new Map<string, Want>();
  readonly #unasked = new Map<string, Set<Want>>();
  readonly #asks = new Map<number, OpenAsk>();
  /** The asks that are to be withdrawn. A grant made meanwhile still serves its request. */
  readonly #retired = new Map<number, { request: string; priority: number }>();
  readonly #refusals = new Map<string, { reason: string; until: number }>();
  /**
   * The RM refuses a whole call for one bad ask. Each call then holds one kind, until that is
   * found.
   */
  #isolatingBadAsk = false;
  #lastId = 0;

  constructor(
    private readonly cluster: Cluster,
    private readonly checkpoint: Checkpoint,
  ) {
    for (const [id, ask] of checkpoint.all('ask')) {
      this.#retired.set(Number(id), ask);
      this.#lastId = Math.max(this.#lastId, Number(id));
    }
  }

  /** The smallest size that the RM is being asked for. */
  get leastMemoryMb(): number | undefined {
    let least: number | undefined;
    for (const { want } of this.#asks.values()) {
      least = Math.min(least ?? Infinity, want.request.memoryMb);
    }
    return least;
  }

  /** Some request has yet to be met. */
  get waiting(): boolean {
    return this.#wants.size > 0;
  }

  get isolatingBadAsk(): boolean {
    return this.#isolatingBadAsk;
  }

  /** The hosts of the requests that insist on theirs. */
  *insisted(): Generator<string> {
    for (const { request } of this.#wants.values()) if (!request.relax) yield* request.hosts;
  }

  want(request: Request): void {
    if (this.#wants.has(request.request)) return;
    const want = { request };
    this.#wants.set(request.request, want);
    this.#queue(want);
  }

  /** Forgets a request that was met or cancelled, and withdraws its ask. */
  drop(request: string): void {
    const want = this.#wants.get(request);
    if (!want) return;
    if (want.ask) this.#retire(want.ask);
    this.#wants.delete(request);
    this.#unasked.get(want.request.role)?.delete(want);
  }

  retain(open: ReadonlySet<string>): void {
    for (const request of this.#wants.keys()) if (!open.has(request)) this.drop(request);
  }

  wants(request: string): boolean {
    return this.#wants.has(request);
  }

  /** Uses the ask up, and returns its request if that still waits. It is asked for again unless dropped. */
  spend(askId: number): Request | undefined {
    const ask = this.#asks.get(askId);
    if (ask) this.#retire(ask);
    const retired = this.#retired.get(askId);
    const want = retired && this.#wants.get(retired.request);
    if (retired) this.#retired.set(askId, { ...retired, request: '' });
    this.checkpoint.delete('ask', String(askId));
    if (want) want.picked = false;
    return want?.request;
  }

  /** Makes all asks anew, for when nobody knows which the RM has. */
  restart(): void {
    for (const ask of this.#asks.values()) this.#retire(ask);
  }

  /**
   * Makes anew the asks whose nodes were our own choice. It is called when the blacklist has
   * changed.
   */
  reconsider(): void {
    for (const ask of this.#asks.values()) if (ask.expiresAt) this.#retire(ask);
  }

  /** Makes the asks that are missing, and stages them in the checkpoint. */
  async plan(
    limits: Limits,
    blacklist: ReadonlySet<string>,
    blacklistHasGaps: boolean,
  ): Promise<void> {
    const { nodes, ports, steers } = this.cluster;
    const silent = new Set(this.cluster.silent.hosts);
    const room = new Map<string, number>();
    for (const ask of this.#asks.values()) {
      const { role } = ask.want.request;
      if ((ask.expiresAt ?? Infinity) <= this.cluster.clock.elapsed()) this.#retire(ask);
      else room.set(role, (room.get(role) ?? MAX_ASKS_PER_ROLE) - 1);
    }
    const burst = steers && this.#isBurst(limits, room);
    if (burst) await nodes.refresh(this.cluster.nodeHeartbeatMs);

    const steering = new Steering({ nodes, ports, blacklist, silent, blacklistHasGaps, burst });
    this.heldBack.clear();
    for (const [role, wants] of this.#unasked) {
      let left = room.get(role) ?? MAX_ASKS_PER_ROLE;
      for (const want of wants) {
        if (left <= 0) break;
        const held = this.#ask(want, steering.courseOf(want.request, !want.picked), limits);
        if (held) this.heldBack.set(role, held);
        if (want.ask) left--;
      }
      if (wants.size === 0) this.#unasked.delete(role);
    }
  }

  batch(): AskBatch {
    const unsent = [...this.#asks.values()].filter(({ rows }) => rows);
    const asks = this.#isolatingBadAsk
      ? unsent.filter(({ kind }) => kind === unsent[0]?.kind)
      : unsent;
    const withdrawn = [...this.#retired].map(([askId, { priority }]) => ({ askId, priority }));
    return {
      rows: [...withdrawn.map(withdrawalOf), ...asks.flatMap(({ rows = [] }) => rows)],
      accepted: () => {
        for (const ask of asks) ask.rows = undefined;
        for (const { askId } of withdrawn) this.#forget(askId);
        if (asks.length === unsent.length) this.#isolatingBadAsk = false;
      },
      refused: (reason) => {
        const [first] = asks;
        if (!first) return false;
        this.#isolatingBadAsk = true;
        if (asks.some(({ kind }) => kind !== first.kind)) return true;
        this.#refusals.set(first.kind, {
          reason,
          until: this.cluster.clock.elapsed() + REFUSED_MS,
        });
        for (const ask of asks) {
          this.#retire(ask);
          this.#forget(ask.askId);
        }
        return true;
      },
    };
  }

  #isBurst(limits: Limits, room: Map<string, number>): boolean {
    let open = 0;
    for (const [role, wants] of this.#unasked) {
      let left = room.get(role) ?? MAX_ASKS_PER_ROLE;
      for (const { request, picked } of wants) {
        if (left-- <= 0) break;
        if (request.relax && !picked && !this.#objection(request, request.label, limits)) open++;
      }
    }
    return open > 1 && open > this.cluster.nodes.running().length;
  }

  /**
   * Makes a request's ask. If the request is held back instead, returns the reason, if there is
   * one.
   */
  #ask(want: Want, course: Course, limits: Limits): string | undefined {
    if ('held' in course) return course.held;
    const { request } = want;
    const objection = this.#objection(request, course.label, limits);
    if (objection) return objection;

    // The id comes from the date, so that a successor never reuses the id of an ask that has been forgotten.
    const askId = (this.#lastId = Math.max(this.#lastId + 1, this.cluster.clock.now() * 1000));
    const resource = resourceOf(request);
    const priority = priorityOf(resource, course, limits);
    const { narrowed } = course;
    want.picked ||= narrowed === 'one';
    want.ask = {
      askId,
      priority,
      want,
      kind: kindOf(request, course.label),
      rows: rowsOf({ askId, priority }, resource, course, this.cluster.nodeName),
      expiresAt:
        narrowed &&
        this.cluster.clock.elapsed() + PATIENCE[narrowed] * this.cluster.nodeHeartbeatMs,
    };
    this.#asks.set(askId, want.ask);
    this.#unasked.get(request.role)?.delete(want);
    this.checkpoint.put('ask', String(askId), { request: request.request, priority });
    return undefined;
  }

  #objection(request: Request, label: string | undefined, { maximum }: Limits): string | undefined {
    // An RM that knows nothing of GPUs would not refuse, but grant a container without any.
    if ((request.gpus ?? 0) > (maximum.gpus ?? 0)) {
      return `YARN gives a container at most ${maximum.gpus ?? 0} GPUs (the resource type yarn.io/gpu).`;
    }
    const refusal = this.#refusals.get(kindOf(request, label));
    return refusal && refusal.until > this.cluster.clock.elapsed() ? refusal.reason : undefined;
  }

  #retire({ askId, priority, want }: OpenAsk): void {
    if (!this.#asks.delete(askId)) return;
    this.#retired.set(askId, { request: want.request.request, priority });
    want.ask = undefined;
    this.#queue(want);
  }

  #forget(askId: number): void {
    this.#retired.delete(askId);
    this.checkpoint.delete('ask', String(askId));
  }

  #queue(want: Want): void {
    const { role } = want.request;
    this.#unasked.set(role, (this.#unasked.get(role) ?? new Set<Want>()).add(want));
  }
}

function kindOf({ memoryMb, vcores, gpus }: Request, label: string | undefined): string {
  return JSON.stringify([memoryMb, vcores, gpus, label]);
}
