import type { DriverCommand, DriverRun, RunListener } from '../../protocol/driver.ts';
import type { CommandOf, RmEvent, RunRef } from '../../protocol/rm.ts';
import type { Container } from './container.ts';
import type { Machine } from './machine.ts';
import { imageNotice } from './provision.ts';

interface Owner {
  requestsChanged(): void;
  detached(): void;
}

/** Carries out one run's commands. */
export class LocalRun implements DriverRun {
  readonly waiting = new Map<string, CommandOf<'request'>>();
  blacklist: ReadonlySet<string> = new Set();
  /** By the request that each was granted for, so that a repeated request gets no second one. */
  readonly #live = new Map<string | undefined, Container>();
  /** Those that the operator has been told are not used. */
  readonly #images = new Set<string>();
  #finish?: CommandOf<'finish'>;

  constructor(
    readonly ref: RunRef,
    private readonly listener: RunListener,
    private readonly machine: Machine,
    private readonly owner: Owner,
  ) {
    machine.ports.book.runBegan(ref);
    listener.report(machine.hosts.report());
    for (const container of this.#own()) {
      const { grant, launch, ending, settled } = container.record;
      if (!ending) this.#live.set(grant.request, container);
      if (ending && !settled) {
        this.#repeatDataMissing(container);
        listener.report(ending);
      } else if (!ending && !launch) listener.report({ type: 'allocated', ...grant });
      else if (!ending && container.verdict) {
        listener.report({ type: 'ready', container: container.id, ...container.verdict });
      }
    }
  }

  execute(command: DriverCommand): void {
    switch (command.type) {
      case 'request':
        if (this.#live.has(command.request)) return;
        this.waiting.set(command.request, command);
        return this.owner.requestsChanged();
      case 'cancel':
        return void this.waiting.delete(command.request);
      case 'blacklist':
        this.blacklist = new Set(command.hosts);
        return this.owner.requestsChanged();
      case 'launch':
        return this.#launch(command);
      case 'release':
        return this.#liveOrAnswered(command)?.release(command.graceMs);
      case 'finish':
        this.waiting.clear();
        this.#finish = command;
        // Only containers that the functions gave up as lost can be left, and nobody else would
        // ever stop them.
        for (const each of this.#live.values()) each.release(each.record.launch?.graceMs ?? 0);
        return this.#endIfFinished();
    }
  }

  retainRequests(open: ReadonlySet<string>): void {
    for (const request of this.waiting.keys()) {
      if (!open.has(request)) this.waiting.delete(request);
    }
  }

  reportInventory(asOf: string): void {
    const containers = [...this.#live.values()].map(({ record, started }) => ({
      ...record.grant,
      started,
    }));
    this.listener.report({ type: 'inventory', asOf, containers });
  }

  stored(events: readonly RmEvent[]): void {
    for (const event of events) {
      const container = event.type === 'completed' && this.machine.find(this.ref, event.container);
      if (container) this.machine.settle(container);
    }
  }

  isLive(id: string): boolean {
    const container = this.machine.find(this.ref, id);
    return container !== undefined && !container.record.ending;
  }

  detach(): void {
    this.waiting.clear();
    this.owner.detached();
    this.machine.ports.book.runEnded(this.ref);
    this.machine.removeDownloads(this.ref);
    for (const container of this.#own()) {
      if (container.awaitsLaunch) container.release(0);
      this.machine.settle(container);
    }
  }

  granted(container: Container): void {
    const { grant } = container.record;
    this.waiting.delete(grant.request ?? '');
    this.#live.set(grant.request, container);
    this.listener.report({ type: 'allocated', ...grant, at: this.machine.clock.now() });
  }

  happened(container: Container, event: RmEvent): void {
    if (event.type === 'completed') this.#live.delete(container.record.grant.request);
    this.listener.report(event);
    this.#endIfFinished();
  }

  warn(message: string): void {
    this.listener.warn(message);
  }

  secret(name: string): string {
    return this.listener.secret(name);
  }

  #launch(command: CommandOf<'launch'>): void {
    const { image } = command;
    if (image !== undefined && !this.#images.has(image)) {
      this.#images.add(image);
      this.warn(imageNotice(image));
    }
    const container = this.#liveOrAnswered(command);
    if (!container) return;
    if (container.awaitsLaunch) return this.machine.launch(container, command);
    this.#repeatDataMissing(container);
    if (container.started) this.listener.report({ type: 'started', container: container.id });
  }

  /** An earlier driver may have died before the functions had the event. */
  #repeatDataMissing({ id, record }: Container): void {
    if (record.dataMissing) this.listener.report({ type: 'data-missing', container: id });
  }

  /** A command for a container that is not live is answered with its ending, as far as we know it. */
  #liveOrAnswered({ type, container: id }: CommandOf<'launch' | 'release'>): Container | undefined {
    const container = this.machine.find(this.ref, id);
    if (container && !container.record.ending) return container;
    this.listener.report(
      container?.record.ending ?? {
        type: 'completed',
        container: id,
        cause: type === 'launch' ? 'host-lost' : undefined,
        message: 'The local driver has no such container.',
      },
    );
    return undefined;
  }

  #endIfFinished(): void {
    if (!this.#finish || this.#live.size > 0) return;
    const { state } = this.#finish;
    this.#finish = undefined;
    this.listener.report({ type: 'rm-ended', state, at: this.machine.clock.now() });
  }

  #own(): Container[] {
    return this.machine.all().filter(({ id }) => this.machine.find(this.ref, id));
  }
}
