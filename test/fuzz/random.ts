import { createHash } from 'node:crypto';

/** A stream of choices that depends only on the names it is given, so that any one can be replayed. */
export class Random {
  #state: number;

  constructor(...names: (string | number)[]) {
    this.#state = createHash('sha256').update(names.join('\0')).digest().readUInt32BE() || 1;
  }

  /** From 0 up to 1, by Marsaglia's xorshift. */
  next(): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  }

  /** Both ends are included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  chance(share: number): boolean {
    return this.next() < share;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length - 1)];
  }

  shuffled<T>(items: readonly T[]): T[] {
    const rest = [...items];
    return items.map(() => rest.splice(this.between(0, rest.length - 1), 1)[0]);
  }
}
