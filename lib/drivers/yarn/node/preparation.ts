// The part of the wrapper that makes the data folder and ships the files. If it fails, the wrapper
// ends as after a port check, with a code and a line that together no program gives by accident.
import { setTimeout as sleep } from 'node:timers/promises';
import type { CommandOf } from '../../../protocol/rm.ts';
import { unreadyPauseMs } from '../../probe-rules.ts';
import { quoted } from '../../shell.ts';
import { filesScript } from '../../shipping/files.ts';
import { WORK_FOLDER } from '../../shipping/tools.ts';
import { preamble } from './port-check.ts';
import { QUICKEST_MS } from './readiness.ts';
import type { NodeWeb, Whereabouts } from './web.ts';

/** EX_CANTCREAT, of sysexits.h. */
const UNPREPARED_CODE = 73;

/** Beside the logs, where the NM serves it. It is there once all the files are. */
const SHIPPED_FILE = 'shipped';

/** In the application's own folder, which the NM removes when the application ends. */
const CACHE = '"${LOCAL_DIRS%%,*}/herdwick-downloads"';

/** `dataRoot` may be in a folder that all users can write, where another could have made it first. */
export function preparation(
  { files = [], data, env }: CommandOf<'launch'>,
  container: string,
  dataRoot: string,
): string {
  const refuse = `printf '%s%s\\n' ${quoted(preamble(container))} "$1" >&3; exit ${UNPREPARED_CODE}`;
  const steps = [`hw_refuse() { ${refuse}; }`];
  if (data) {
    const [root, folder] = [quoted(dataRoot), quoted(env.HERDWICK_DATA ?? '')];
    const make = (path: string): string =>
      `hw_said=$(umask 077; mkdir -p -- ${path} 2>&1) || hw_refuse "Could not make its data folder: $hw_said"`;
    const foreign = quoted(
      `Could not make its data folder: ${dataRoot} is a link, or another user's.`,
    );
    steps.push(
      make(root),
      `[[ -O ${root} && ! -L ${root} ]] || hw_refuse ${foreign}`,
      make(folder),
    );
  }
  if (files.length > 0) {
    steps.push(
      `hw_ship() {\n${filesScript(files, env, { cache: CACHE, hadoop: true })}\n}`,
      'hw_said=$(hw_ship 3>&-) || hw_refuse "${hw_said:-Could not ship its files.}"',
      `cd ${WORK_FOLDER} && echo >"$hw_logs/${SHIPPED_FILE}" || hw_refuse 'Could not write beside its logs.'`,
    );
  }
  return steps.join('\n');
}

/** What the wrapper said, if this is how a failed preparation ends. */
export function unprepared(container: string, exitCode: number, stderr = ''): string | undefined {
  const start = preamble(container);
  if (exitCode !== UNPREPARED_CODE || !stderr.startsWith(start)) return undefined;
  return stderr.slice(start.length);
}

/** Calls `shipped` once the container has its files, unless the returned function is called first. */
export function watchShipping(web: NodeWeb, at: Whereabouts, shipped: () => void): () => void {
  const began = performance.now();
  const watch = new AbortController();
  const { signal } = watch;
  const poll = async (): Promise<void> => {
    while (!signal.aborted && !web.closed) {
      const file = await web.read(at, SHIPPED_FILE, { lastBytes: 1 }, signal).catch(() => {});
      if (file && !signal.aborted) return shipped();
      const pauseMs = Math.max(unreadyPauseMs(performance.now() - began), QUICKEST_MS);
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  };
  void poll();
  return () => watch.abort();
}
