// A small event emitter, for sessions' events and for watches.

/** Listeners by key. Unlike an EventEmitter's, thousands come and go in constant time each. */
export class Listeners<Key, Value = void> {
  readonly #sets = new Map<Key, Set<(value: Value) => void>>();

  /** `onError` gets what a listener throws, so that the others are still told. */
  constructor(private readonly onError: (error: Error) => void) {}

  /** Adds a listener, and returns a function that removes it. */
  on(key: Key, listener: (value: Value) => void): () => void {
    const set = this.#sets.get(key) ?? new Set();
    const entry = (value: Value): void => listener(value);
    this.#sets.set(key, set.add(entry));
    return () => {
      if (set.delete(entry) && set.size === 0) this.#sets.delete(key);
    };
  }

  emit(key: Key, value: Value): void {
    const set = this.#sets.get(key);
    for (const listener of [...(set ?? [])]) {
      try {
        if (set?.has(listener)) listener(value);
      } catch (error) {
        this.onError(error as Error);
      }
    }
  }
}
