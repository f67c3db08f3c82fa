// Starts a sidecar with one of the drivers of driver-table.ts. Nothing here names a driver.
import { mkdirSync, realpathSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CliError, EXIT } from '../lib/cli/exit.ts';
import { tell } from '../lib/cli/output.ts';
import type { Driver } from '../lib/protocol/driver.ts';
import { parseUrls, splitUrls } from '../lib/protocol/servers.ts';
import { splitSecrets } from '../lib/protocol/signing.ts';
import { type Sidecar, type SidecarOptions, startSidecar } from '../lib/sidecar/sidecar.ts';
import { digestAcl } from '../lib/zookeeper/session/acl.ts';
import { parseConnect } from '../lib/zookeeper/session/address.ts';
import type { Closers } from './closers.ts';
import { lock, secretsFolder, tryLock, type Unlock } from './data-folder.ts';
import { DRIVERS } from './driver-table.ts';
import { asUsage } from './flag-values.ts';

/** How often a newly elected sidecar checks whether the previous one has unlocked their folder. */
const QUICK_LOOK_MS = 50;
const QUICK_LOOKS = 40;
/** Later checks are rarer, as LevelDB leaks a few KiB at each refused open. */
const SLOW_LOOK_MS = 1000;

/** The flags that hold for any driver. The same object carries those of the driver's own entry. */
export interface DriverFlags {
  driver: string;
  data?: string;
  secrets?: string;
  zookeeper?: string;
  sessionTimeout: number;
  /** Where workers call, under `run` and `serve`. The `sidecar` command names it `--listen`. */
  sidecarListen?: string;
  advertise?: string;
}

type SidecarSetting = Omit<SidecarOptions, 'openDriver' | 'zookeeper' | 'secretsDir' | 'log'> & {
  /** Where containers run. */
  cwd: string;
  /** Set by `run`, whose store is its own even when its secret is shared with other servers. */
  storeId?: string;
};

/** Starts a sidecar with the driver that the flags name. It ends when `closers` are closed. */
export async function startDriver(
  closers: Closers,
  flags: DriverFlags,
  { cwd, storeId = '', ...options }: SidecarSetting,
): Promise<Sidecar> {
  const entry = DRIVERS[flags.driver]!;
  const dir = join(options.dir, 'driver');
  const { url, cluster, secret } = options;
  const setting = {
    dir,
    cwd,
    url: splitUrls(url)[0]!,
    cluster,
    owners: splitSecrets(secret).map((each) => each + storeId),
    stores: storeId ? [storeId] : storesAt(url),
  };
  const open = (signal?: AbortSignal): Promise<Driver> => entry.open(flags, setting, signal);
  const driver = entry.livesInFolder ? withFolder(flags.driver, options.dir) : flags.driver;
  const zookeeper = zooKeeperOf(flags, driver);
  let openDriver: SidecarOptions['openDriver'] = open;
  if (!zookeeper) {
    const unlock = await lock(options.dir, 'driver');
    closers.add(unlock);
    openDriver = () => openUnder(unlock, open);
  } else if (entry.livesInFolder) {
    openDriver = async (signal) => openUnder(await awaitLock(options.dir, signal), open);
  } else {
    // A standby must not find out at the failover that its settings are wrong.
    await (await open()).close();
  }
  const secretsDir = secretsFolder(flags.secrets);
  const listen = options.listen ?? flags.sidecarListen;
  const sidecar = await startSidecar({
    ...options,
    listen,
    advertise: flags.advertise,
    rmHosts: listen ? undefined : await entry.rmHosts(),
    dir,
    driver,
    secretsDir,
    openDriver,
    tryRm: entry.livesInFolder ? undefined : (signal) => tryRm(open, signal),
    zookeeper,
    log: tell,
  });
  closers.add(() => sidecar.close());
  return sidecar;
}

/**
 * Throws unless the RM can be reached. A driver that serves no run changes nothing at the RM, so a
 * standby may open one for this.
 */
async function tryRm(open: SidecarOptions['openDriver'], signal: AbortSignal): Promise<void> {
  const driver = await open(signal);
  const close = (): void => void driver.close();
  signal.addEventListener('abort', close);
  try {
    signal.throwIfAborted();
    await driver.checkRm?.();
  } finally {
    signal.removeEventListener('abort', close);
    await driver.close();
  }
}

/**
 * Returns the names of the store behind a list of servers. New runs are marked with the first name,
 * and all count as ours, so servers can be added to the list.
 */
export function storesAt(list: string): string[] {
  if (parseUrls(list)) return splitUrls(list).map(storeAt);
  const detail =
    'HERDWICK_URL must be http:// or https:// URLs with no user or password, and commas between them.';
  throw new CliError(detail, EXIT.usage);
}

/**
 * Names a store by a server's URL, since two stores may have one secret. A loopback URL is the same
 * on every machine, so it gets the machine's name too.
 */
function storeAt(url: string): string {
  const { hostname: host, href } = new URL(url);
  return /^(127\.|localhost$|\[::1\]$)/.test(host) ? `${hostname()} ${href}` : href;
}

function zooKeeperOf(
  { zookeeper, sessionTimeout }: DriverFlags,
  driver: string,
): SidecarOptions['zookeeper'] {
  if (!zookeeper) return undefined;
  const auth = process.env.HERDWICK_ZOOKEEPER_AUTH?.trim() || undefined;
  asUsage(() => parseConnect(zookeeper));
  if (auth) asUsage(() => digestAcl(auth));
  return { connect: zookeeper, timeoutMs: sessionTimeout, auth, driver };
}

/**
 * Returns the name of a driver that knows only the containers in its own folder. The name includes
 * the folder, as a sidecar with another one could not take over from it.
 */
function withFolder(driver: string, dir: string): string {
  asUsage(() => mkdirSync(dir, { recursive: true, mode: 0o700 }));
  return `${driver} on ${hostname()}, with --data ${realpathSync(dir)}`;
}

/** Waits for the folder's lock. Local sidecars take turns with the folder of their containers. */
async function awaitLock(dir: string, signal?: AbortSignal): Promise<Unlock> {
  for (let looks = 0; ; looks++) {
    const unlock = await tryLock(dir, 'driver');
    if (unlock) return unlock;
    if (looks === QUICK_LOOKS) {
      tell(`Another herdwick process still holds ${dir}. Waiting for it to let go, or to end.`);
    }
    await sleep(looks < QUICK_LOOKS ? QUICK_LOOK_MS : SLOW_LOOK_MS, undefined, { signal });
  }
}

/**
 * Opens a driver that gives up the folder's lock when it is closed. `serve` lives on after its
 * sidecar has been replaced, and would otherwise keep the successor out.
 */
async function openUnder(unlock: Unlock, open: () => Promise<Driver>): Promise<Driver> {
  try {
    const driver = await open();
    const close = driver.close.bind(driver);
    return Object.assign(driver, { close: () => close().finally(unlock) });
  } catch (error) {
    await unlock();
    throw error;
  }
}
