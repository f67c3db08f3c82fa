// Holds users' messages until the workers that they are for have answered them.
import { EventEmitter } from 'node:events';
import { type Clock, pause } from '../../base/clock.ts';
import type { Message } from '../../protocol/messages.ts';

interface Entry {
  message: Message;
  containers: Set<string>;
  cancelExpiry(): void;
}

/** One run's unanswered messages. They are open commands, so a successor gets them all again. */
export class Inbox {
  /** By id, oldest first. A message is kept once, however many containers it is for. */
  readonly #entries = new Map<string, Entry>();
  readonly #arrivals = new EventEmitter().setMaxListeners(0);

  constructor(private readonly clock: Clock) {}

  add(container: string, message: Message): void {
    const { id, deadline } = message;
    const entry = this.#entries.get(id) ?? {
      message,
      containers: new Set(),
      cancelExpiry: this.clock.after(deadline - this.clock.now(), () => this.#entries.delete(id)),
    };
    this.#entries.set(id, entry);
    entry.containers.add(container);
    this.#arrivals.emit(`for ${container}`);
  }

  has(container: string, id: string): boolean {
    return this.#entries.get(id)?.containers.has(container) ?? false;
  }

  remove(container: string, id: string): void {
    const entry = this.#entries.get(id);
    if (!entry?.containers.delete(container) || entry.containers.size > 0) return;
    entry.cancelExpiry();
    this.#entries.delete(id);
  }

  /**
   * Returns a container's messages. With none, it waits for one, for `waitMs`, or for the signal.
   */
  async read(container: string, waitMs: number, signal: AbortSignal): Promise<Message[]> {
    if (waitMs > 0 && this.#of(container).length === 0) {
      let wake = (): void => {};
      const arrived = new Promise<void>((resolve) => (wake = resolve));
      this.#arrivals.on(`for ${container}`, wake).on('close', wake);
      await pause(this.clock, waitMs, signal, arrived);
      this.#arrivals.off(`for ${container}`, wake).off('close', wake);
    }
    return this.#of(container);
  }

  close(): void {
    for (const { cancelExpiry } of this.#entries.values()) cancelExpiry();
    this.#entries.clear();
    this.#arrivals.emit('close');
  }

  #of(container: string): Message[] {
    return [...this.#entries.values()]
      .filter(({ containers }) => containers.has(container))
      .map(({ message }) => message);
  }
}
