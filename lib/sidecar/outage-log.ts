// Keeps an outage of the functions from filling the sidecar's log.
import { describe } from '../base/error-text.ts';

/** Logs one line when calls start to fail and one when all work again, however many callers retry. */
export class OutageLog {
  readonly #failing = new Set<object>();

  constructor(private readonly log: (message: string) => void) {}

  failed(caller: object, error: unknown): void {
    if (this.#failing.size === 0) {
      this.log(`Calls to the functions fail (${describe(error)}). Containers run on. Retrying.`);
    }
    this.#failing.add(caller);
  }

  answered(caller: object): void {
    if (this.#failing.delete(caller) && this.#failing.size === 0) {
      this.log('The functions answer again.');
    }
  }
}
