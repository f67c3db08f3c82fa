import type { Driver } from '../protocol/driver.ts';
import { type Clock, systemClock } from '../protocol/clock.ts';
import { openListener } from './listener.ts';
import { Loop } from './loop.ts';
import { Seal } from './seal.ts';
import { type Fetch, Webhooks } from './webhooks.ts';
import { workerRoutes } from './worker-routes.ts';
import { WorkerTokens } from './worker-tokens.ts';

export interface SidecarOptions {
  /** The sidecar closes it, also if it fails to start. */
  driver: Driver;
  cluster: string;
  /** Of the functions. */
  url: string;
  secret: string;
  dir: string;
  fetch?: Fetch;
  /** `host:port` or `host`. By default loopback, on a free port that is remembered in `dir`. */
  listen?: string;
  /** The URL at which workers reach the sidecar, if not the one it listens on. */
  advertise?: string;
  /** For rare messages to the operator. */
  log(message: string): void;
  clock?: Clock;
}

export interface Sidecar {
  /** Sends what it promptly can, and leaves containers running. Never rejects for `done`'s reasons. */
  close(): Promise<void>;
  /** Resolves after `close`. Rejects, all closed, if fenced or if the secret is refused at start. */
  done: Promise<void>;
}

/** Resolves once workers can call, whether or not the functions answer yet. */
export async function startSidecar(options: SidecarOptions): Promise<Sidecar> {
  try {
    return await assemble(options);
  } catch (error) {
    await options.driver.close();
    throw error;
  }
}

async function assemble(options: SidecarOptions): Promise<Sidecar> {
  const { driver, cluster, url, secret, advertise, log, clock = systemClock } = options;
  const webhooks = new Webhooks(url, secret, options.fetch ?? fetch, clock);
  const tokens = new WorkerTokens(secret);

  const routes = workerRoutes(tokens, ({ container, ...run }, report) =>
    loop.progress(run, { type: 'progress', container, ...report, at: clock.now() }),
  );
  const listener = await openListener(routes.fetch, options);
  const loop: Loop = new Loop({
    driver,
    cluster,
    webhooks,
    seal: new Seal(secret),
    clock,
    log,
    launchEnv: (run, container) => ({
      HERDWICK_SIDECAR: advertise?.replace(/\/+$/, '') ?? listener.url,
      HERDWICK_WORKER_TOKEN: tokens.issue({ ...run, container }),
    }),
  });

  const done = loop.done.finally(() => listener.close());
  const settled = done.catch(() => {});
  return {
    done,
    close() {
      loop.stop();
      return settled;
    },
  };
}
