// Runs its arguments as a command in a private network, where a real kubelet may be started.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { installKubernetes } from '../programs.ts';
import { inPrivateNetwork } from './private-network.ts';

const works = ([program, ...args]: [string, ...string[]]): boolean =>
  spawnSync(program, args, { stdio: 'ignore' }).status === 0;

let argv = process.argv.slice(2);
// Otherwise the command runs as it is, and its tests say what they lack.
if (works(inPrivateNetwork(['micromamba', '--version']))) {
  await installKubernetes({ say: console.error });
  argv = inPrivateNetwork(argv);
}

const child = spawn(argv[0]!, argv.slice(1), { stdio: 'inherit' });
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const)
  process.on(name, () => child.kill(name));
const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
process.exitCode = code ?? 128 + constants.signals[signal];
