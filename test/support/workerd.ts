// Runs the Worker on workerd through wrangler, on loopback, with all its files in a scratch folder.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { signalGroup } from '../../lib/drivers/local/processes.ts';
import { ROOT, until } from './bin.ts';
import { groupMembers } from './processes.ts';

const WRANGLER = join(ROOT, 'node_modules/wrangler/bin/wrangler.js');

/** Hiding the banner also skips the check for updates. */
const OFFLINE = {
  WRANGLER_SEND_METRICS: 'false',
  WRANGLER_SEND_ERROR_REPORTS: 'false',
  WRANGLER_HIDE_BANNER: 'true',
  CLOUDFLARE_CF_FETCH_ENABLED: 'false',
  AWS_EC2_METADATA_DISABLED: 'true',
};

/** However the test's process ends, its pipe closes, and this ends the group. */
const TETHER = '(read _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-';

function wrangler(dir, args) {
  const child = spawn('sh', ['-c', TETHER, 'sh', process.execPath, WRANGLER, ...args], {
    cwd: dir,
    env: { PATH: process.env.PATH, HOME: dir, TMPDIR: dir, NO_COLOR: '1', ...OFFLINE },
    stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    // A group of its own, so that workerd and esbuild end with it.
    detached: true,
  });
  const command = {
    child,
    output: '',
    async end() {
      signalGroup(child.pid, 'SIGKILL');
      await until('wrangler to end', () => groupMembers(child.pid).length === 0);
    },
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => (command.output += text));
  }
  return command;
}

/** `variables` reach the Worker as its secrets do. */
export async function startWorkerd(variables) {
  const dir = mkdtempSync(join(tmpdir(), 'herdwick-workerd-'));
  // Wrangler writes beside its settings, so it gets a copy.
  const settings = readFileSync(join(ROOT, 'infra/wrangler.toml'), 'utf8');
  writeFileSync(join(dir, 'wrangler.toml'), settings.replace('main = "', `$&${ROOT}/infra/`));
  const lines = Object.entries(variables).map(([name, value]) => `${name}="${value}"\n`);
  writeFileSync(join(dir, '.dev.vars'), lines.join(''));

  let command;
  const close = async () => {
    await command.end();
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  };
  try {
    // The bundle that would be deployed. The one that `dev` makes has middleware that hides faults,
    // and is reloaded whenever a source file changes.
    command = wrangler(dir, ['deploy', '--dry-run', '--outdir', 'bundle']);
    const [code] = await once(command.child, 'exit');
    if (code !== 0) throw new Error(`wrangler could not bundle: ${command.output}`);
    await command.end();

    const loopback = '--ip 127.0.0.1 --port 0 --inspector-ip 127.0.0.1 --inspector-port 0';
    command = wrangler(dir, `dev bundle/worker.js --no-bundle --local ${loopback}`.split(' '));
    const url = await until('workerd to listen', () => {
      if (command.child.exitCode !== null) throw new Error(`wrangler ended: ${command.output}`);
      return /Ready on (http:\/\/127\.0\.0\.1:\d+)\s/.exec(command.output)?.[1];
    });
    const runScheduled = async () => (await fetch(`${url}/cdn-cgi/handler/scheduled`)).text();
    return { url, output: () => command.output, runScheduled, close };
  } catch (error) {
    await close();
    throw error;
  }
}
