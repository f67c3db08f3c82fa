// Brings one run back into step with a store that has lost commits. The commands of the older state
// could double what runs, so none is taken until the store has the driver's inventory.
import type { RmEvent } from '../../protocol/rm.ts';
import type { Page } from '../webhooks.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { EventPump } from './event-pump.ts';
import type { Recollection } from './recollection.ts';
import type { RunCheckpoint } from './run-checkpoint.ts';

interface RecoveryDeps {
  pump: Pick<EventPump, 'acknowledge' | 'refresh' | 'reset'>;
  checkpoint: Pick<RunCheckpoint, 'mend'>;
  dispatcher: Dispatcher;
  recollection: Recollection;
  /** Asks the driver for an inventory, which it may report at once. */
  askForInventory(asOf: string): void;
  log(message: string): void;
}

/** How far one recovery has come. It starts over if the store goes back again. */
interface Attempt {
  /** The name of the inventory that the driver has been asked for. */
  asOf: string;
  inventory?: RmEvent;
  checkpointMended?: boolean;
}

/** The steps of a recovery: mend the checkpoint, store an inventory, and fetch all commands anew. */
export class Recovery {
  #attempt?: Attempt;

  constructor(private readonly deps: RecoveryDeps) {}

  /** Says whether a reply must go to `take`, and not to the dispatcher. */
  claims(page: Page): boolean {
    return Boolean(page.wentBack || this.#attempt);
  }

  /** Begins a recovery, or ends one if its inventory is among the events that are `stored`. */
  take(page: Page, stored: RmEvent[]): void {
    const { pump, dispatcher, askForInventory, log } = this.deps;
    // A `finish` doubles nothing, and a driver that cannot reach its RM has no inventory to give.
    for (const command of dispatcher.parse(page)) {
      if (command.type === 'finish') dispatcher.execute(command);
    }
    pump.acknowledge(page);
    if (page.wentBack) {
      log('The store has gone back. Sending an inventory.');
      this.#attempt = { asOf: page.cursor };
      pump.refresh();
      dispatcher.gate.restart();
      askForInventory(page.cursor);
    } else if (stored.some((event) => event === this.#attempt?.inventory)) {
      this.#attempt = undefined;
      pump.reset();
    }
  }

  /** Starts the mending of the checkpoint, once in each recovery. */
  *beforeCall(): Iterable<Promise<void>> {
    const attempt = this.#attempt;
    if (!attempt || attempt.checkpointMended) return;
    yield this.deps.checkpoint.mend().then(() => void (attempt.checkpointMended = true));
  }

  /** Returns the events to report in place of the awaited inventory, and nothing for any other. */
  expand(event: RmEvent): RmEvent[] | undefined {
    const attempt = this.#attempt;
    if (!attempt || attempt.inventory) return undefined;
    if (event.type !== 'inventory' || event.asOf !== attempt.asOf) return undefined;
    const events = this.deps.recollection.withInventory(event);
    attempt.inventory = events.find(({ type }) => type === 'inventory');
    return events;
  }
}
