// The `serve` command: the API, and unless `--driver none` a sidecar for the default cluster.
import { atLevel } from '../functions/http/log.ts';
import { printJson, tell, tellEntry } from '../lib/cli/output.ts';
import { Closers, interrupted } from './closers.ts';
import { dataFolder } from './data-folder.ts';
import { type DriverFlags, startDriver } from './driver.ts';
import { asUsage } from './flag-values.ts';
import { startServer } from './server.ts';
import { sharedStore } from './stores/shared.ts';

interface Flags extends DriverFlags {
  port: number;
  listen: string;
  policies?: string;
  json?: boolean;
}

/** Serves until interrupted. Containers keep running after that. */
export function serve(flags: Flags): Promise<void> {
  return Closers.around(async (closers) => {
    const ending = interrupted(closers);
    const dir = dataFolder(flags.data, 'serve');
    const shared = await sharedStore();
    const log = asUsage(() => atLevel(process.env.HERDWICK_LOG_LEVEL, tellEntry));
    const { url, forSidecar } = await startServer(closers, { ...flags, dir, shared, log });
    if (flags.driver !== 'none') {
      const setting = { ...forSidecar, dir, cwd: process.cwd(), cluster: 'default' };
      const { done } = await startDriver(closers, flags, setting);
      // The server carries on if its sidecar is replaced, as the successor still needs the
      // functions.
      done.catch((error: Error) => tell(error.message));
    }

    if (flags.json) printJson({ url, data: dir }, { oneLine: true });
    tell(`Herdwick is listening on ${url}, with its data in ${shared?.label ?? dir}.`);
    await ending;
    tell('Shutting down. Containers keep running, and the next start takes them over.');
  });
}
