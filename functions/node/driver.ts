import { join } from 'node:path';
import { CliError, EXIT } from '../../lib/cli/exit.ts';
import { tell } from '../../lib/cli/output.ts';
import type { Driver } from '../../lib/protocol/driver.ts';
import { startSidecar, type Sidecar, type SidecarOptions } from '../../lib/sidecar/sidecar.ts';
import type { Closers } from './closers.ts';
import { lock } from './data-folder.ts';

export interface DriverFlags {
  driver: string;
  data?: string;
  hosts: number;
  hostMemory?: number;
}

type Placement = Omit<SidecarOptions, 'driver' | 'log'> & {
  /** Where containers run. */
  cwd: string;
};

/** A sidecar, with the driver that the flags name. */
export async function startDriver(
  closers: Closers,
  flags: DriverFlags,
  { cwd, ...options }: Placement,
): Promise<Sidecar> {
  closers.add(await lock(options.dir, 'driver'));
  const dir = join(options.dir, 'driver');
  const driver = await openDriver(flags, { dir, cwd, url: options.url });
  const sidecar = await startSidecar({ ...options, dir, driver, log: tell });
  closers.add(() => sidecar.close());
  return sidecar;
}

/** Only the one that is used is loaded. */
async function openDriver(
  { driver, hosts, hostMemory }: DriverFlags,
  { dir, cwd, url }: { dir: string; cwd: string; url: string },
): Promise<Driver> {
  if (driver === 'yarn') {
    const { openYarnDriver } = await import('../../lib/drivers/yarn/yarn-driver.ts');
    try {
      return openYarnDriver({ url, env: process.env });
    } catch (error) {
      // It calls no server, so the fault is in the user's settings.
      throw new CliError((error as Error).message, EXIT.usage);
    }
  }
  const { openLocalDriver } = await import('../../lib/drivers/local/local-driver.ts');
  return openLocalDriver({ dir, cwd, hosts, hostMemoryMb: hostMemory });
}
