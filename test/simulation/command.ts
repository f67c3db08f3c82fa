import { execFile } from 'node:child_process';
import { join } from 'node:path';

/** In a process of its own, as it replaces the timers. */
export function simulate(...args: (string | number)[]) {
  const argv = [join(import.meta.dirname, 'run.js'), ...args.map(String)];
  return new Promise<{ code: number; out: string }>((resolve) => {
    execFile(process.execPath, argv, { maxBuffer: 2 ** 26 }, (error, out, err) =>
      resolve({ code: error ? (error.code as number) : 0, out: out + err }),
    );
  });
}
