// The embedded store of a data folder, for the process that holds the folder's lock.
import { join } from 'node:path';
import { CliError } from '../../lib/cli/exit.ts';
import {
  EmbeddedBackend,
  type EmbeddedOptions,
} from '../../lib/store/backends/embedded/backend.ts';
import { describeFault } from '../../lib/store/backends/embedded/disk.ts';
import { prepareFolder } from '../../lib/store/backends/embedded/folder.ts';

/** Returns where in a data folder the store's files are. */
export const storeFolder = (dir: string): string => join(dir, 'store');

/** Opens the store. It is created if missing, and converted if Herdwick 0.1.0 wrote it. */
export async function openEmbeddedStore(
  dir: string,
  options: EmbeddedOptions = {},
): Promise<EmbeddedBackend> {
  const folder = storeFolder(dir);
  try {
    return await EmbeddedBackend.open(await prepareFolder(folder, options.log), options);
  } catch (error) {
    throw new CliError(`Cannot open the store: ${describeFault(folder, error)}.`);
  }
}
