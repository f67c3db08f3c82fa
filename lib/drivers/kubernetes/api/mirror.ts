// A copy of some objects, kept current by a list and then a watch. It never goes back in time.
import { pause, retryDelayMs } from '../../../base/clock.ts';
import { ApiError, type Client, hasStatus, linesOf, withQuery } from './client.ts';
import type { Metadata } from './objects.ts';

const PAGE = 500;
/** The server ends a watch after `watchMs`, so one that is silent for longer has hung. */
const HUNG_FACTOR = 7 / 6;
/** A watch that ends sooner with nothing said is not opened again at once. */
const SHORT_WATCH_MS = 1000;

/** What a mirror copies, and whom it tells of changes. */
interface Source<Raw, View> {
  path: string;
  selector?: string;
  /** A field selector, which every list and watch has. */
  fields?: string;
  watchMs: number;
  /** Only this much of an object is kept. With nothing, the object is passed over. */
  view(raw: Raw): View | undefined;
  changed(view: View, before?: View): void;
  /** With the last that is known of it. */
  removed(view: View): void;
  troubleChanged(): void;
}

interface Entry<View> {
  uid: string;
  version: number;
  view: View;
}

interface Page<Raw> {
  metadata: { resourceVersion: string; continue?: string };
  items: Raw[];
}

/** Keeps a `View` of each `Raw` object, by the object's name. */
export class Mirror<Raw extends { metadata: Metadata }, View> {
  /** Why the copy may be out of date. */
  trouble?: unknown;
  readonly #entries = new Map<string, Entry<View>>();
  /** Everything up to this resourceVersion is in the copy. */
  #version = 0;
  #expired = false;
  /** Ends the present watch, also while it is being opened. */
  #attempt = new AbortController();

  constructor(
    private readonly client: Client,
    private readonly source: Source<Raw, View>,
  ) {}

  /** Throws if the first list fails. After it, the mirror lasts as long as its client. */
  async start(): Promise<void> {
    await this.#relist();
    void this.#follow();
  }

  get(name: string): View | undefined {
    return this.#entries.get(name)?.view;
  }

  *all(): Generator<View> {
    for (const { view } of this.#entries.values()) yield view;
  }

  /** Takes an object that was read directly, unless the watch has got further. */
  offer(raw: Raw): void {
    if (Number(raw.metadata.resourceVersion) > this.#version) this.#put(this.#entryOf(raw));
  }

  /** Ends the watch and lists all again, for a caller that has seen the copy to be wrong. */
  doubt(): void {
    this.#expired = true;
    this.reopen(new ApiError(410, 'the watch is in doubt'));
  }

  /** Ends the watch with this trouble. The next goes on from the same version, and so misses nothing. */
  reopen(why: unknown): void {
    this.#attempt.abort(why);
  }

  /**
   * Adds every object that matches the selector by now. Deletions are left to the watch, as only it
   * says how an object ended.
   */
  async catchUp(selector: string, signal: AbortSignal): Promise<void> {
    await this.#list(selector, (raw) => this.offer(raw), signal);
  }

  async #follow(): Promise<void> {
    const { closed, clock } = this.client;
    closed.addEventListener('abort', () => this.#attempt.abort());
    for (let failures = 0; !closed.aborted;) {
      const { signal } = (this.#attempt = new AbortController());
      const [openedAt, from] = [clock.elapsed(), this.#version];
      try {
        if (this.#expired) await this.#relist();
        this.#expired = false;
        await this.#watch(signal);
      } catch (error) {
        const why: unknown = signal.reason ?? error;
        if (hasStatus(why, 410)) this.#expired = true;
        else if (!closed.aborted) this.#setTrouble(why);
      }
      const barren = clock.elapsed() - openedAt < SHORT_WATCH_MS && this.#version === from;
      failures = barren ? failures + 1 : 0;
      if (barren) await pause(clock, retryDelayMs(clock, failures), closed);
    }
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { path, selector, fields, watchMs } = this.source;
    const url = withQuery(path, {
      watch: true,
      labelSelector: selector,
      fieldSelector: fields,
      resourceVersion: this.#version,
      allowWatchBookmarks: true,
      timeoutSeconds: Math.ceil(watchMs / 1000),
    });
    const response = await this.client.open(url, signal, watchMs * HUNG_FACTOR);
    this.#setTrouble(undefined);
    for await (const line of linesOf(response)) {
      const { type, object } = JSON.parse(line) as {
        type: string;
        object: Raw & { code: number; message: string };
      };
      if (type === 'ERROR') throw new ApiError(object.code, object.message);
      if (type === 'DELETED') this.#remove(...this.#entryOf(object));
      else if (type !== 'BOOKMARK') this.#put(this.#entryOf(object));
      this.#version = Number(object.metadata.resourceVersion);
    }
  }

  /** Replaces the copy with a list, which is how deletions are found that no watch saw. */
  async #relist(): Promise<void> {
    const listed = new Map<string, Entry<View> | undefined>();
    const version = await this.#list(this.source.selector, (raw) =>
      listed.set(...this.#entryOf(raw)),
    );
    const restored = version < this.#version;
    this.#version = version;
    for (const [name, known] of this.#entries) {
      if (restored) known.version = 0;
      if (!listed.get(name) && known.version <= version) this.#remove(name, known);
    }
    for (const each of listed) this.#put(each);
  }

  async #list(
    labelSelector: string | undefined,
    take: (raw: Raw) => void,
    signal?: AbortSignal,
  ): Promise<number> {
    const { path, fields: fieldSelector } = this.source;
    for (let next: string | undefined; ;) {
      const url = withQuery(path, { labelSelector, fieldSelector, limit: PAGE, continue: next });
      const { items, metadata } = await this.client.call<Page<Raw>>('GET', url, undefined, signal);
      items.forEach(take);
      next = metadata.continue;
      if (!next) return Number(metadata.resourceVersion);
    }
  }

  #entryOf(raw: Raw): [string, Entry<View> | undefined] {
    const { name, uid, resourceVersion } = raw.metadata;
    const view = this.source.view(raw);
    return [name, view && { uid, version: Number(resourceVersion), view }];
  }

  #put([name, entry]: [string, Entry<View> | undefined]): void {
    const known = this.#entries.get(name);
    if (!entry || (known && known.version >= entry.version)) return;
    if (known && known.uid !== entry.uid) this.#remove(name, known);
    const before = this.get(name);
    this.#entries.set(name, entry);
    this.source.changed(entry.view, before);
  }

  #remove(name: string, last: Entry<View> | undefined): void {
    const known = this.#entries.get(name);
    if (!known || (last && known.version > last.version)) return;
    this.#entries.delete(name);
    this.source.removed((last ?? known).view);
  }

  #setTrouble(trouble: unknown): void {
    const changed = !this.trouble !== !trouble;
    this.trouble = trouble;
    if (changed) this.source.troubleChanged();
  }
}
