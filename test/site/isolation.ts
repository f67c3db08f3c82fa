// The outer namespaces in which a site is built. Its bridge, firewall rules, mounts and host names
// exist only there, and the kernel ends all its processes when the first one ends.
import type { ChildProcess } from 'node:child_process';
import { readlinkSync } from 'node:fs';
import { spawnTethered } from '../clusters/tether.ts';
import { ROOT } from '../support/bin.ts';
import type { Prerequisite } from '../support/prerequisite.ts';

const KINDS = ['net', 'mnt', 'pid', 'uts', 'ipc'];
const LINKS = KINDS.map((kind) => `/proc/self/ns/${kind}`);
const UNSHARE = ['unshare', '--net', '--mount', '--pid', '--uts', '--ipc'];
const AS_INIT = ['--fork', '--kill-child', '--mount-proc'];

/** Holds the namespaces' identities, so it means nothing to a process in others. */
const MARK = 'HERDWICK_SITE';
/** The `exit` keeps bash as process 1, where it reaps the orphans that every kill makes. */
const INIT = `export ${MARK}="$(readlink ${LINKS.join(' ')})"; "$@"; exit $?`;

const PATH = `${process.env.PATH}:/usr/sbin:/sbin`;

export const NAMESPACES: Prerequisite[] = [
  { name: 'root, to make namespaces', probe: [...UNSHARE, ...AS_INIT, 'true'] },
  {
    name: 'iproute2, nftables and curl',
    probe: ['env', `PATH=${PATH}`, 'sh', '-c', 'ip -V && nft --version && curl -V'],
  },
];

/** Runs a script in new namespaces, which cannot outlive this process, even if it is killed. */
export function spawnIsolated(
  script: string,
  args: string[],
  output: number | 'pipe',
): ChildProcess {
  const node = [process.execPath, '--import', 'tsx', script, ...args];
  const argv = [...UNSHARE, ...AS_INIT, 'bash', '-c', INIT, 'init', ...node];
  return spawnTethered(
    { argv, cwd: ROOT, env: { PATH, JAVA_HOME: process.env.JAVA_HOME } },
    output,
  );
}

/** Comes before anything that would otherwise change the machine, or signal its processes. */
export function assertIsolated(): void {
  if (process.env[MARK] === LINKS.map((link) => readlinkSync(link)).join('\n')) return;
  throw new Error('A site needs namespaces of its own, which `npm run site` gives.');
}
