// Sends one run's events to the functions, in order and with one call in flight. `#send` is the
// sidecar's side of the protocol in docs/reference/rm-protocol.md, and `#sendAll` retries it.
import { pause, retryDelayMs } from '../../base/clock.ts';
import { isProblem, type Problem } from '../../protocol/problem.ts';
import type { CheckpointEntry, RmEvent, RunRef } from '../../protocol/rm.ts';
import type { Page } from '../webhooks.ts';
import type { RunContext } from './context.ts';
import { Outbox } from './outbox.ts';

/** The most items in one call. It keeps the body small even if each event has the end of a stderr. */
const MAX_BATCH = 1000;

/** The rest of the run's link, in the order in which a call uses it. A throw counts as a failed call. */
export interface PumpDeps {
  /** Starts each piece of work that must end before a call. The pump awaits them one at a time. */
  before(): Iterable<Promise<void>>;
  /** Returns the events as the store may see them, without the values of secrets. */
  masked(events: RmEvent[]): RmEvent[];
  /** Says whether the run still needs a previous webhook secret. */
  isResealing(): boolean;
  /** Takes the events that the functions have stored, unmasked, with the reply. */
  stored(events: RmEvent[], page: Page): void;
  /** Takes the name of a commit that the run had not seen. */
  advanced(commit: string): void;
  /** Acts on the commands in a reply, and calls `acknowledge` once it has. */
  replied(page: Page, events: RmEvent[]): void;
  /** Starts each piece of work that waits for a reply's last page, as `before` does. */
  after(): Iterable<Promise<void>>;
  /** Ends the run. With a refusal, it was the functions that ended it, and not the RM. */
  ended(refusal?: Problem): void;
}

/** One run's queue of things to store, and its place in the stream of commands. */
export class EventPump {
  /** The place up to which commands have been taken. A call without one gets every open command. */
  cursor?: string;
  /** The commit of the last reply. By it the functions find out that the store has gone back. */
  lastCommit?: string;
  /** The run has ended or the sidecar is fenced, so no further call is made. */
  over = false;
  readonly #outbox = new Outbox();
  #batchLimit = MAX_BATCH;
  #callWanted = true;
  #resetWanted = false;
  #pumping?: Promise<void>;
  #call?: Promise<void>;

  constructor(
    private readonly ref: RunRef,
    private readonly context: RunContext,
    private readonly deps: PumpDeps,
  ) {}

  /** Queues events behind all that is queued already. */
  report(events: RmEvent[]): void {
    for (const event of events) this.#outbox.report(event);
    this.#start();
  }

  /** Queues sealed checkpoint entries. Resolves once they, and all before them, are stored. */
  commit(entries: CheckpointEntry[]): Promise<void> {
    const stored = this.#outbox.commit(entries);
    this.#start();
    return stored;
  }

  /** Asks for commands, with a call that starts after now. */
  refresh(): void {
    this.#callWanted = true;
    this.#start();
  }

  /** Asks for every open command again. */
  reset(): void {
    // The cursor is dropped only as the next call starts, or a reply in flight would put it back.
    this.#resetWanted = true;
    this.refresh();
  }

  /** Moves the cursor past a page, whose commands the functions will then not send again. */
  acknowledge({ cursor, more }: Page): void {
    this.cursor = cursor;
    this.#callWanted ||= more;
  }

  /**
   * Fetches the commands of a run that a poll has listed, given the cursor `seen`. A call made since
   * may have them already, and if not the next poll lists the run again. It awaits one call at most.
   */
  async catchUp(seen: string | undefined): Promise<void> {
    if (!this.#pumping && this.cursor === seen) this.refresh();
    // The pump starts its call a microtask later.
    await Promise.resolve();
    await this.#call?.catch(() => {});
  }

  /** Resolves, once the sidecar is closing, when the queue is stored or a call has failed. */
  async flush(): Promise<void> {
    await this.#pumping;
  }

  /** Drops the queue of a run that is over, and frees all who wait for it to be stored. */
  abandon(): void {
    this.#outbox.abandon();
  }

  #start(): void {
    if (this.context.epoch !== undefined) this.#pumping ??= this.#sendAll();
  }

  async #sendAll(): Promise<void> {
    const { clock, closing, outage } = this.context;
    // Events that are reported together travel together.
    await Promise.resolve();
    let failures = 0;
    while (!this.over && (!this.#outbox.empty || (this.#callWanted && !closing.aborted))) {
      try {
        await (this.#call = this.#send());
        failures = 0;
        outage.answered(this);
      } catch (error) {
        this.#callWanted = true;
        if (isProblem(error, 'not-found', 'wrong-run')) this.deps.ended(error as Problem);
        else if (isProblem(error, 'stale-epoch')) {
          this.over = true;
          this.context.fenced();
        } else if (closing.aborted) break;
        else if (isProblem(error, 'too-large') && this.#batchLimit > 1) this.#batchLimit >>= 1;
        else {
          outage.failed(this, error);
          await pause(clock, retryDelayMs(clock, ++failures), closing);
        }
      }
    }
    this.#pumping = undefined;
  }

  /** Makes one call, which stores a batch of the queue and fetches the commands after the cursor. */
  async #send(): Promise<void> {
    const { deps } = this;
    const { webhooks, epoch, closing, closed } = this.context;
    for (const work of deps.before()) await work;

    // The flags are cleared before the call, so that a wish which comes during it gets another.
    if (this.#resetWanted) this.cursor = undefined;
    this.#callWanted = this.#resetWanted = false;
    const { events, checkpoint, stored } = this.#outbox.peek(this.#batchLimit);
    const place = { ...this.ref, after: this.cursor, commit: this.lastCommit, epoch };
    const resealing = deps.isResealing() || undefined;
    const call = { ...place, events: deps.masked(events), checkpoint, resealing };

    // The batch stays queued until it is answered. A repeated event is harmless, and a lost one is not.
    const page = await webhooks.events(call, closed);
    stored();
    deps.stored(events, page);
    if (page.commit && page.commit !== this.lastCommit) deps.advanced(page.commit);
    this.lastCommit = page.commit;

    if (events.some((event) => event.type === 'rm-ended')) deps.ended();
    else deps.replied(page, events);
    if (page.more || this.over || closing.aborted) return;
    for (const work of deps.after()) await work;
  }
}
