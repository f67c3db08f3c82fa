import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import {
  type LocalDriverOptions,
  openLocalDriver,
} from '../../../lib/drivers/local/local-driver.ts';
import type { Driver } from '../../../lib/protocol/driver.ts';
import { killContainers } from '../../support/processes.ts';

export interface LocalCluster {
  /** The data folder, and where containers run. */
  dir: string;
  folderOf(container: string): string;
  open(options?: Partial<LocalDriverOptions>): Promise<Driver>;
}

/** Leaves no driver, process or file after the test. */
export function localCluster(): LocalCluster {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'herdwick-driver-')));
  const drivers: Driver[] = [];
  onTestFinished(async () => {
    for (const driver of drivers) await driver.close();
    killContainers(dir);
    rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  });
  return {
    dir,
    folderOf: (container) => join(dir, 'containers', container),
    async open(options) {
      drivers.push(await openLocalDriver({ dir, hosts: 3, cwd: dir, ...options }));
      return drivers.at(-1)!;
    },
  };
}
