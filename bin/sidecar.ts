// The `sidecar` command, which joins one cluster to a server that runs elsewhere.
import { CliError, EXIT } from '../lib/cli/exit.ts';
import { tell } from '../lib/cli/output.ts';
import { Closers, interrupted } from './closers.ts';
import { dataFolder } from './data-folder.ts';
import { type DriverFlags, startDriver } from './driver.ts';
import { findServer } from './settings.ts';

interface Flags extends DriverFlags {
  cluster: string;
  listen?: string;
}

/** Runs a sidecar until it is interrupted, or ends with an error such as being replaced. */
export function sidecar(flags: Flags): Promise<void> {
  return Closers.around(async (closers) => {
    const ending = interrupted(closers);
    const { cluster, listen } = flags;
    const dir = dataFolder(flags.data, 'sidecar', cluster);
    const setting = { ...findServer('webhookSecret'), dir, cwd: process.cwd(), cluster, listen };
    const { done } = await startDriver(closers, flags, setting);
    tell(`The sidecar of cluster ${cluster} is running, with its data in ${dir}.`);
    await Promise.race([ending, done]).catch((error: Error) => {
      throw new CliError(error.message, EXIT.refused);
    });
  });
}
