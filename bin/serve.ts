import { atLevel, type Log } from '../functions/http/log.ts';
import { CliError, EXIT } from '../lib/cli/exit.ts';
import { printJson, tell, tellEntry } from '../lib/cli/output.ts';
import { Closers, interrupted } from './closers.ts';
import { dataFolder } from './data-folder.ts';
import { type DriverFlags, startDriver } from './driver.ts';
import { startServer } from './server.ts';
import { sharedStore } from './stores/shared.ts';

interface Flags extends DriverFlags {
  port: number;
  listen: string;
  policies?: string;
  json?: boolean;
}

export function serve(flags: Flags): Promise<void> {
  return Closers.around(async (closers) => {
    const ending = interrupted(closers);
    const dir = dataFolder(flags.data, 'serve');
    const shared = await sharedStore();
    const {
      url,
      fetch,
      webhookSecret: secret,
    } = await startServer(closers, { ...flags, dir, shared, log: requestLog() });
    if (flags.driver !== 'none') {
      const cwd = process.cwd();
      const { done } = await startDriver(closers, flags, {
        dir,
        cwd,
        url,
        fetch,
        secret,
        cluster: 'default',
      });
      // Whoever has replaced this sidecar still needs the functions.
      done.catch((error: Error) => tell(error.message));
    }

    if (flags.json) printJson({ url, data: dir }, { oneLine: true });
    tell(`Herdwick is listening on ${url}, with its data in ${shared?.place ?? dir}.`);
    await ending;
    tell('Shutting down. Containers keep running, and the next start takes them over.');
  });
}

function requestLog(): Log {
  try {
    return atLevel(process.env.HERDWICK_LOG_LEVEL, tellEntry);
  } catch (error) {
    throw new CliError((error as Error).message, EXIT.usage);
  }
}
