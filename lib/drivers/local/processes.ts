// The process table: /proc on Linux, and `ps` elsewhere.
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

const LINUX = process.platform === 'linux';

/** Within one boot, no two processes share both. */
export interface Identity {
  pid: number;
  start: string;
}

interface LiveProcess extends Identity {
  group: number;
}

export function bootId(): string {
  return LINUX
    ? readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()
    : output('/usr/sbin/sysctl', ['-n', 'kern.bootsessionuuid']).trim();
}

/** Nothing for a process that has ended, reaped or not. Throws if it cannot tell. */
export function identify(pid: number): Identity | undefined {
  const found = LINUX ? fromProc(pid) : fromPs(['-p', String(pid)])[0];
  return found && { pid, start: found.start };
}

export function isRunning({ pid, start }: Identity): boolean {
  return identify(pid)?.start === start;
}

/** Leaves zombies out, because under an init that does not reap they stay for ever. */
export function liveProcesses(): LiveProcess[] {
  if (!LINUX) return fromPs(['-A']);
  return readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) && fromProc(+name)) || []);
}

/** Whether the group has any member, zombies included. */
export function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ESRCH';
  }
}

/**
 * Whether a group whose leader is gone is still the container's. Once a group has emptied, a
 * stranger may get its number, so a member must carry the container's variable or write its output.
 */
export function groupBelongsTo(group: number, container: string): boolean {
  if (!LINUX || !signalGroup(group, 0)) return false;
  const marks: ((pid: number) => boolean)[] = [
    (pid) => readFileSync(`/proc/${pid}/environ`).includes(`HERDWICK_CONTAINER=${container}\0`),
    (pid) => readlinkSync(`/proc/${pid}/fd/1`).endsWith(`/${container}/stdout`),
    (pid) => readlinkSync(`/proc/${pid}/fd/2`).endsWith(`/${container}/stderr`),
  ];
  return liveProcesses().some(
    (member) => member.group === group && marks.some((mark) => ifVisible(() => mark(member.pid))),
  );
}

function fromProc(pid: number): LiveProcess | undefined {
  const stat = ifVisible(() => readFileSync(`/proc/${pid}/stat`, 'utf8'));
  if (!stat) return undefined;
  // The name may hold spaces and brackets. proc(5) numbers the field after it 3.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const field = (number: number): string => fields[number - 3] ?? '';
  // A process also shows as a zombie when its first thread has ended and others go on.
  if (/[ZX]/.test(field(3)) && Number(field(20)) <= 1) return undefined;
  return { pid, group: Number(field(5)), start: field(22) };
}

/** Any other error, such as having no descriptor left, must not be taken for a death. */
function ifVisible<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (['ENOENT', 'ESRCH', 'EACCES', 'EPERM'].includes(code)) return undefined;
    throw error;
  }
}

function fromPs(selection: string[]): LiveProcess[] {
  const columns = ['pid=', 'pgid=', 'stat=', 'lstart='].flatMap((column) => ['-o', column]);
  return output('/bin/ps', [...selection, ...columns])
    .split('\n')
    .flatMap((line) => {
      const [pid, group, state, ...start] = line.trim().split(/\s+/);
      if (!state || state.startsWith('Z')) return [];
      return { pid: Number(pid), group: Number(group), start: start.join(' ') };
    });
}

function output(program: string, args: string[]): string {
  const { stdout, error } = spawnSync(program, args, { encoding: 'utf8', env: { TZ: 'UTC' } });
  if (error) throw error;
  return stdout;
}
