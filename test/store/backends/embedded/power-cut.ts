// Cuts the power under a process: its files go back to what its syncs had made safe, and no more.
// A file has the length that it had at its last sync, and a folder the names that it had at its own.
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../../support/bin.ts';
import type { Prerequisite } from '../../../support/prerequisite.ts';

export const COMPILER: Prerequisite = { name: 'a C compiler', probe: ['cc', '--version'] };

/** For what tests build. Node finds the package's dependencies from there. */
export const BUILT = join(ROOT, 'node_modules/.cache/herdwick-tests');

let library: string;

/** The path of sync-journal.c as a library. */
export function syncJournal(): string {
  if (library) return library;
  const path = join(BUILT, 'sync-journal.so');
  const source = join(import.meta.dirname, 'sync-journal.c');
  fs.mkdirSync(BUILT, { recursive: true });
  execFileSync('cc', ['-shared', '-fPIC', '-o', `${path}.${process.pid}`, source, '-ldl']);
  fs.renameSync(`${path}.${process.pid}`, path);
  return (library = path);
}

export class Disk {
  /** What lies in here is subject to the cut. */
  readonly root: string;
  readonly #journal: string;
  #held: number[] = [];

  constructor(dir: string) {
    this.root = join(fs.realpathSync(dir), 'disk');
    this.#journal = `${this.root}-journal`;
    fs.mkdirSync(this.root, { recursive: true });
  }

  /** Takes all that is there as safe. Gives the settings for a process that is to die at a point. */
  powerOn(killAt?: number) {
    fs.rmSync(this.#journal, { recursive: true, force: true });
    fs.mkdirSync(this.#journal);
    fs.writeFileSync(join(this.#journal, 'journal'), this.#describe(this.root).join(''));
    return { LD_PRELOAD: syncJournal(), JOURNAL: this.#journal, KILL_AT: String(killAt ?? 0) };
  }

  /** How many times a file has been synced since `powerOn`, counting each that was there. */
  get syncs(): number {
    return this.#lines().filter(([kind]) => kind === 'file').length;
  }

  /** `spared` gives the share of each file's unsynced bytes that reached the disk all the same. */
  cut(spared = () => 0) {
    const safe = new Map(this.#lines().map(([, inode, ...rest]) => [inode, rest]));
    const rebuild = (inode: string, path: string) => {
      fs.mkdirSync(path);
      for (const entry of safe.get(inode) ?? []) {
        const [, kind, child, name] = /^(.):(\d+):(.*)/.exec(entry);
        if (kind === 'd') {
          rebuild(child, join(path, name));
          continue;
        }
        const kept = join(this.#journal, child);
        const bytes = fs.existsSync(kept) ? fs.readFileSync(kept) : Buffer.alloc(0);
        const synced = Number(safe.get(child)?.[0] ?? 0);
        const length = synced + Math.floor(spared() * (bytes.length - synced));
        fs.writeFileSync(join(path, name), bytes.subarray(0, length));
      }
    };
    const { ino } = fs.statSync(this.root, { bigint: true });
    fs.rmSync(this.root, { recursive: true });
    rebuild(String(ino), this.root);
    this.release();
  }

  release() {
    for (const descriptor of this.#held.splice(0)) fs.closeSync(descriptor);
  }

  #lines(): string[][] {
    const lines = fs.readFileSync(join(this.#journal, 'journal'), 'utf8').split('\n');
    // The last is empty, or was cut short by the kill.
    return lines.slice(0, -1).map((line) => line.split('\t'));
  }

  /** As the library would, had all of it just been synced. */
  #describe(path: string): string[] {
    const stats = fs.statSync(path, { bigint: true });
    if (stats.isFile()) {
      fs.linkSync(path, join(this.#journal, String(stats.ino)));
      return [`file\t${stats.ino}\t${stats.size}\n`];
    }
    this.#held.push(fs.openSync(path, 'r'));
    const names = fs.readdirSync(path);
    const entries = names.map((name) => {
      const child = fs.statSync(join(path, name), { bigint: true });
      return `\t${child.isFile() ? 'f' : 'd'}:${child.ino}:${name}`;
    });
    const below = names.flatMap((name) => this.#describe(join(path, name)));
    return [`folder\t${stats.ino}${entries.join('')}\n`, ...below];
  }
}
