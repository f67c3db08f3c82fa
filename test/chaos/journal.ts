// One file to which the workers and the harness all append. Its order stands in for a clock.
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isRunning } from '../../lib/drivers/local/processes.ts';

export interface Worker {
  instance: string;
  pid: number;
  start: string;
}

export type Entry =
  | ({ type: 'started' | 'doubled' | 'told-to-stop' | 'killed' } & Worker)
  | { type: 'flex-sent'; role: string; from: number; to: number }
  | { type: 'flex-acknowledged' }
  | { type: 'fault' | 'healed'; what: string; at: string };

export class Journal {
  readonly #file: string;

  constructor(dir: string) {
    this.#file = join(dir, 'journal');
    writeFileSync(this.#file, '');
  }

  add(entry: Entry): void {
    appendFileSync(this.#file, `${JSON.stringify(entry)}\n`);
  }

  entries(): Entry[] {
    const lines = readFileSync(this.#file, 'utf8').split('\n').slice(0, -1);
    return lines.map((line) => JSON.parse(line));
  }

  count(type: Entry['type']): number {
    return this.entries().filter((entry) => entry.type === type).length;
  }

  /** By the process table. */
  living(): Worker[] {
    return this.entries().filter((entry) => entry.type === 'started' && isRunning(entry));
  }
}
