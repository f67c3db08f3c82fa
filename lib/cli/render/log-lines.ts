// Reassembles lines from the chunks in which containers' output arrives.
import type { LogEntry } from '../../protocol/api.ts';

/** A line is given out at this length, so that output with no line breaks still shows. */
const MAX_UNFINISHED_CHARS = 64 * 1024;

interface LogLine {
  instance: string;
  text: string;
}

/** Joins chunks into whole lines, so that instances never interleave in the middle of one. */
export class LogLines {
  private readonly unfinished = new Map<string, LogEntry>();

  /** Takes a chunk, and returns the lines that are now complete. */
  add(entry: LogEntry): LogLine[] {
    const { instance, container } = entry;
    const key = `${container} ${entry.stream}`;
    // Neither a replaced container's line nor one cut by the size cap will ever be finished.
    const stale = this.flush((other, otherKey) =>
      otherKey === key
        ? Boolean(entry.skipped)
        : other.instance === instance && other.container !== container,
    );
    const lines = ((this.unfinished.get(key)?.text ?? '') + entry.text).split('\n');
    const rest = lines.pop() ?? '';
    this.unfinished.delete(key);
    if (rest.length > MAX_UNFINISHED_CHARS) lines.push(rest);
    else if (rest) this.unfinished.set(key, { ...entry, text: rest });
    return [...stale, ...lines.map((text) => ({ instance, text }))];
  }

  /** Returns the unfinished lines that `which` selects, and stops waiting for their ends. */
  flush(which: (entry: LogEntry, key: string) => boolean = () => true): LogLine[] {
    const due = [...this.unfinished].filter(([key, entry]) => which(entry, key));
    for (const [key] of due) this.unfinished.delete(key);
    return due.map(([, { instance, text }]) => ({ instance, text }));
  }
}
