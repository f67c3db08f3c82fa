import { once } from 'node:events';
import { resolve } from 'node:path';
import type { Progress } from './maven.ts';
import { claimWorkspace } from './workspace.ts';

const PARENT_CHECK_MS = 500;

/** What each kind of cluster gives once it is ready. */
export interface Cluster {
  /** The variables by which clients find it. */
  env: Record<string, string>;
  close(): Promise<void>;
}

const say = (message: string): void => console.error(message);

/** Keeps a cluster up until a signal comes. `start` cleans up after itself if it throws. */
export async function runInForeground(
  kind: string,
  path: string,
  start: (dir: string, progress: Progress) => Promise<Cluster>,
): Promise<void> {
  const signal = stopSignal();
  const stopped = once(signal, 'abort');
  // npm runs scripts in the package's root, and keeps the user's folder in INIT_CWD.
  const workspace = await claimWorkspace(resolve(process.env.INIT_CWD ?? '', path), kind);
  try {
    const cluster = await start(workspace.dir, { signal, say });
    try {
      process.stdout.write(workspace.publish(cluster.env));
      say(`Ready. Logs and pids are under ${workspace.dir}. Ctrl-C stops the cluster.`);
      await stopped;
    } finally {
      await cluster.close();
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    workspace.release();
  }
}

function stopSignal(): AbortSignal {
  const controller = new AbortController();
  // Not `once`: Ctrl-C comes twice, from the terminal and from npm.
  for (const name of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(name, () => controller.abort());
  // npm passes those on, but cannot pass on a SIGKILL.
  if (process.env.npm_lifecycle_event === 'cluster') {
    const npm = process.ppid;
    setInterval(() => process.ppid !== npm && controller.abort(), PARENT_CHECK_MS).unref();
  }
  return controller.signal;
}
