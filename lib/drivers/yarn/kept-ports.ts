// One run's reservations of ports, and the copy of them that lets a successor honour them too.
import type { EventOf, RunRef } from '../../protocol/rm.ts';
import type { PortBook } from '../kit/port-book.ts';
import type { Checkpoint, Saved } from './checkpoint.ts';

/** A job's finished tasks never come back, and would otherwise fill the checkpoint. */
const MAX_STORED = 1000;

/** Keeps the driver's port book and a run's checkpoint in step. */
export class KeptPorts {
  /** The instances that have an entry in the checkpoint, oldest first. */
  readonly #stored = new Set<string>();
  #closed = false;

  constructor(
    private readonly book: PortBook,
    private readonly checkpoint: Checkpoint,
    private readonly run: RunRef,
  ) {
    book.runBegan(run);
    for (const [instance, { host, ports }] of checkpoint.all('kept-ports')) {
      book.keep({ ...run, instance }, host, ports);
      this.#stored.add(instance);
    }
  }

  /**
   * Deletes an instance's entry, as when it has a container again, whose own record names its
   * ports.
   */
  drop(instance: string): void {
    this.#stored.delete(instance);
    this.checkpoint.delete('kept-ports', instance);
  }

  /**
   * Keeps a container's ports for its instance. With no `ending` the run is being closed, so
   * nothing is stored.
   */
  keep({ instance, host, ports }: Saved<'container'>, ending?: EventOf<'completed'>): void {
    const kept = this.book.keep({ ...this.run, instance }, host, Object.values(ports), ending);
    if (!ending || instance === undefined || kept.length === 0) return;
    this.checkpoint.put('kept-ports', instance, { host, ports: kept });
    const [oldest = instance] = this.#stored.add(instance);
    if (this.#stored.size > MAX_STORED) this.drop(oldest);
  }

  /**
   * Ends the run's reservations. Only the first call counts, as by a later one the run may be
   * attached anew.
   */
  close(): void {
    if (!this.#closed) this.book.runEnded(this.run);
    this.#closed = true;
  }
}
