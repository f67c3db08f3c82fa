// Notices when the token file changes or goes bad.
import { type Clock, every } from '../../base/clock.ts';
import type { Credentials } from './hadoop/credentials.ts';
import type { TokenFile } from './hadoop/token-file.ts';

/** How often the file is read again. A watch would miss swapped links and network disks. */
const LOOK_MS = 1000;

interface Follower {
  /** Takes the file's contents after each look, changed or not. */
  looked(credentials: Credentials): void;
  warn(message: string): void;
}

/** Looks at the token file on behalf of all runs, and only while there are any. */
export class TokenWatch {
  readonly #followers = new Set<Follower>();
  #stopLooking?: () => void;
  #troubled = false;

  constructor(
    readonly file: TokenFile,
    readonly clock: Clock,
  ) {}

  follow(follower: Follower, until: AbortSignal): void {
    this.#followers.add(follower);
    this.#stopLooking ??= every(this.clock, LOOK_MS, () => this.#look());
    until.addEventListener('abort', () => {
      this.#followers.delete(follower);
      if (this.#followers.size > 0) return;
      this.#stopLooking?.();
      this.#stopLooking = undefined;
    });
  }

  #look(): void {
    const credentials = this.file.current();
    const { trouble, path } = this.file;
    // It warns once, however the fault changes, and through any one run, as a driver has no other voice.
    const [first] = this.#followers;
    if (trouble && !this.#troubled) first?.warn(`${trouble} Its last good tokens stay in use.`);
    if (!trouble && this.#troubled) first?.warn(`The token file ${path} is good again.`);
    this.#troubled = trouble !== undefined;
    for (const follower of this.#followers) follower.looked(credentials);
  }
}
