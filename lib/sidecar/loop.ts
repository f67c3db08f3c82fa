// Joins a driver to the functions. It opens no socket or file of its own, and takes time from a
// clock, so that a simulator can drive it.
import { setMaxListeners } from 'node:events';
import { type Driver, runKey } from '../protocol/driver.ts';
import type { LogRequest } from '../protocol/logs.ts';
import { type EventOf, MAX_WAIT_MS, type RunRef } from '../protocol/rm.ts';
import { type Clock, pause, retryDelayMs } from '../protocol/clock.ts';
import { Outage } from './outage.ts';
import { type LinkContext, RunLink } from './run-link.ts';
import { describe, isProblem, type Webhooks } from './webhooks.ts';

/** How long one app's slow call may keep the others from being polled for. */
const CATCH_UP_MS = 250;

/** Polls that return at once and bring nothing new are spaced out, up to the slowest. */
const FIRST_SPACING_MS = 10;
const SLOWEST_SPACING_MS = 1000;

/** Events that miss this are reported by the next driver. */
const FLUSH_MS = 2000;

export interface LoopOptions extends Pick<LinkContext, 'log' | 'launchEnv' | 'seal'> {
  driver: Driver;
  cluster: string;
  webhooks: Webhooks;
  clock: Clock;
}

export class Loop {
  /** Settles once stopped, with the driver closed. Rejects if it could not go on. */
  readonly done: Promise<void>;
  readonly #links = new Map<string, RunLink>();
  readonly #closing = new AbortController();
  readonly #closed = new AbortController();
  readonly #context: LinkContext;
  readonly #cluster: string;
  #fatal?: Error;

  constructor({ cluster, ...options }: LoopOptions) {
    this.#cluster = cluster;
    // Every call and every wait listens to one of these.
    setMaxListeners(0, this.#closing.signal, this.#closed.signal);
    this.#context = {
      ...options,
      outage: new Outage(options.log),
      closing: this.#closing.signal,
      closed: this.#closed.signal,
      ended: (link) => this.#links.delete(runKey(link.ref)),
      fenced: () =>
        this.#fail(
          `A newer sidecar has taken over the cluster "${cluster}", so this one stops. ` +
            'It has left its containers running.',
        ),
    };
    this.done = this.#run();
  }

  stop(): void {
    this.#closing.abort();
  }

  /** False if the container is not live. */
  progress(run: RunRef, event: EventOf<'progress'>): boolean {
    return this.#links.get(runKey(run))?.progress(event) ?? false;
  }

  async #run(): Promise<void> {
    const { driver, clock, closed } = this.#context;
    try {
      for (const run of driver.inherited()) this.#link(run);
      await this.#pollUntilClosing();
    } finally {
      this.stop();
      const flushed = Promise.all([...this.#links.values()].map((link) => link.flush()));
      await pause(clock, FLUSH_MS, closed, flushed);
      this.#closed.abort();
      await driver.close();
    }
    if (this.#fatal) throw this.#fatal;
  }

  async #pollUntilClosing(): Promise<void> {
    const { webhooks, clock, closing, outage } = this.#context;
    let failures = 0;
    let fruitless = 0;
    let listed = false;
    while (!closing.aborted) {
      try {
        this.#context.epoch ??= await webhooks.epoch(this.#cluster, closing);
        if (!listed) await this.#listAll();
        listed = true;
        outage.answered(this);
        const began = clock.now();
        const fruitful = await this.#poll();
        failures = 0;
        fruitless = fruitful || clock.now() - began >= SLOWEST_SPACING_MS ? 0 : fruitless + 1;
        // One is normal: it takes a further call to acknowledge a cancel.
        if (fruitless > 1) {
          const spacingMs = Math.min(FIRST_SPACING_MS * 2 ** (fruitless - 2), SLOWEST_SPACING_MS);
          await pause(clock, spacingMs, closing);
        }
      } catch (error) {
        if (closing.aborted) return;
        if (this.#context.epoch === undefined && isProblem(error, 'unauthorized')) {
          return this.#fail(`The functions refused the sidecar. ${describe(error)}`);
        }
        listed = false;
        outage.failed(this, error);
        await pause(clock, retryDelayMs(clock, ++failures), closing);
      }
    }
  }

  async #listAll(): Promise<void> {
    const { webhooks, closing } = this.#context;
    let after: string | undefined;
    do {
      const page = await webhooks.poll({ cluster: this.#cluster, all: true, after }, closing);
      for (const run of page.apps) this.#link(run);
      for (const request of page.logs ?? []) void this.#answer(request);
      after = page.next;
    } while (after);
    // Those not listed too: their call finds out whether they are over.
    for (const link of this.#links.values()) link.refresh();
  }

  /** Whether it brought anything new. */
  async #poll(): Promise<boolean> {
    const { webhooks, clock, closing } = this.#context;
    const cursors = new Map<string, string>();
    for (const { ref, cursor } of this.#links.values()) {
      if (cursor !== undefined) cursors.set(ref.app, cursor);
    }
    const seen = Object.fromEntries(cursors);
    const links = new Map<RunLink, string | undefined>();
    for (const link of this.#links.values()) links.set(link, link.cursor);

    const call = { cluster: this.#cluster, waitMs: MAX_WAIT_MS, seen };
    const { apps, logs = [] } = await webhooks.poll(call, closing);
    for (const request of logs) void this.#answer(request);
    const listed = apps.map((run) => this.#link(run));
    const calls = Promise.all(listed.map((link) => link.catchUp(links.get(link))));
    await pause(clock, CATCH_UP_MS, closing, calls);
    return logs.length > 0 || listed.some((link) => link.cursor !== links.get(link));
  }

  #link({ app, run }: RunRef): RunLink {
    const key = runKey({ app, run });
    let link = this.#links.get(key);
    if (!link) {
      // An app has one run at a time, so this call tells an older one that it is over.
      for (const other of this.#links.values()) if (other.ref.app === app) other.refresh();
      link = new RunLink({ app, run }, this.#context);
      this.#links.set(key, link);
    }
    return link;
  }

  async #answer(request: LogRequest): Promise<void> {
    const { driver, webhooks, closing, closed, log } = this.#context;
    const chunks = await driver.readLogs(request, closing).catch((error: unknown) => {
      log(`${request.app}: Could not read logs: ${describe(error)}`);
      return [];
    });
    // A reader that gets no answer asks again.
    await webhooks.logs({ id: request.id, chunks }, closed).catch(() => {});
  }

  #fail(message: string): void {
    this.#fatal ??= new Error(message);
    this.#closing.abort();
    this.#closed.abort();
  }
}
