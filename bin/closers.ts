// Orderly shutdown for the commands that open things: a stack of closers, and Ctrl-C.

type Closer = () => unknown;

/**
 * Collects what has been opened. It is closed in reverse, so nothing outlives what it depends on.
 */
export class Closers {
  readonly #stack: Closer[] = [];

  add(closer: Closer): void {
    this.#stack.push(closer);
  }

  /** Runs `body`, and then closes everything, however it ended. */
  static async around<T>(body: (closers: Closers) => Promise<T>): Promise<T> {
    const closers = new Closers();
    try {
      return await body(closers);
    } finally {
      for (const close of closers.#stack.reverse()) await close();
    }
  }
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/**
 * A signal this soon after another is ignored. npm passes on a Ctrl-C that the terminal has already
 * sent, which would count as a second one and kill the app.
 */
const ECHO_MS = 500;

/** Calls `handle` with 1, 2, ... each time that the user asks the process to end. */
export function onInterrupt(closers: Closers, handle: (times: number) => void): void {
  let [times, lastAt] = [0, -Infinity];
  const listener = (): void => {
    if (performance.now() - lastAt < ECHO_MS) return;
    lastAt = performance.now();
    handle(++times);
  };
  for (const signal of SIGNALS) process.on(signal, listener);
  closers.add(() => SIGNALS.forEach((signal) => process.off(signal, listener)));
}

/** Resolves the first time that the user asks the process to end. */
export function interrupted(closers: Closers): Promise<void> {
  return new Promise((resolve) => onInterrupt(closers, () => resolve()));
}
