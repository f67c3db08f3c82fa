// An instance's data folder, and whether it has lost what it once held.
import { existsSync, mkdirSync, opendirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Clock } from '../../base/clock.ts';
import { dataFolder, usedMarkOf } from '../kit/shipping/variables.ts';
import { watchFolder } from './folder-watch.ts';
import { type ContainerRecord, PRIVATE_FILE, PRIVATE_FOLDER } from './record.ts';

/** The data folder of a container's instance, on that container's host. */
export class DataFolder {
  readonly path: string;
  readonly #mark: string;

  /** Throws if the record's names can make no path. */
  constructor(dir: string, { grant, app, instance }: ContainerRecord) {
    this.path = dataFolder(join(dir, 'data'), grant.host, app, instance);
    this.#mark = usedMarkOf(this.path);
  }

  /** Whether it is gone, or is empty though it was once seen to hold something. */
  get isMissing(): boolean {
    return !existsSync(this.path) || (existsSync(this.#mark) && !this.#noteUse());
  }

  /**
   * Makes the folder. An instance that expects no data starts afresh, whatever an empty folder once
   * held.
   */
  make(hadData: boolean): void {
    try {
      mkdirSync(this.path, { recursive: true, mode: PRIVATE_FOLDER });
      if (!this.#noteUse() && !hadData) rmSync(this.#mark, { force: true });
    } catch (error) {
      throw new Error(`Could not make its data folder: ${(error as Error).message}`);
    }
  }

  /** Waits for the first write, until the returned function is called, which looks once more. */
  watch(clock: Clock): () => void {
    if (!existsSync(this.path) || existsSync(this.#mark) || this.#noteUse()) return () => {};
    const stop = watchFolder(clock, this.path, () => this.#noteUse() && stop());
    return () => {
      stop();
      this.#noteUse();
    };
  }

  /** Says whether it holds something, and if so leaves the mark. */
  #noteUse(): boolean {
    let used = false;
    try {
      const folder = opendirSync(this.path);
      used = folder.readSync() !== null;
      folder.closeSync();
      if (used) writeFileSync(this.#mark, '', { mode: PRIVATE_FILE });
    } catch {
      // A folder that cannot be read, or a full disk, must not end the driver. The next look tries again.
    }
    return used;
  }
}
