// Removes folders without holding up the driver.
import { rm } from 'node:fs/promises';

/** Removes folders in the background. One that resists stays, and holds nothing up. */
export class Removals {
  readonly #underWay = new Set<Promise<void>>();

  add(folder: string): void {
    const removal: Promise<void> = rm(folder, { recursive: true, force: true })
      .catch(() => {})
      .then(() => void this.#underWay.delete(removal));
    this.#underWay.add(removal);
  }

  async close(): Promise<void> {
    await Promise.all(this.#underWay);
  }
}
