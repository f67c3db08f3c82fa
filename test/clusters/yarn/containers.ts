// An NM starts each container in a session of its own, so containers outlive it.
import { appendFileSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { liveProcesses } from '../../../lib/drivers/local/processes.ts';
import { unlessGone } from '../gone.ts';
import { waitFor } from '../wait.ts';

const REMEMBERED = 'earlier-containers';

/** Call it before an NM starts again, since it then deletes its pid files. */
export function rememberContainers(nodeDir: string): void {
  appendFileSync(join(nodeDir, REMEMBERED), leadersOnFile(nodeDir).join(' ') + ' ');
}

/** Kills every process of a node's containers. Its NM must have ended, or it could start more. */
export async function killContainers(nodeDir: string): Promise<void> {
  const earlier = unlessGone(() => readFileSync(join(nodeDir, REMEMBERED), 'utf8').split(' '));
  const leaders = new Set([...leadersOnFile(nodeDir), ...(earlier ?? []).filter(Boolean)]);
  // A pid file can outlast its session, and a stranger can then get the number.
  const ours = new Set(
    membersOf(leaders).flatMap(({ pid, session }) => (belongsTo(nodeDir, pid) ? session : [])),
  );
  // More than one round, as a member may fork meanwhile.
  await waitFor(`the containers of ${nodeDir} to end`, () => {
    const members = membersOf(ours);
    for (const { pid } of members) unlessGone(() => process.kill(pid, 'SIGKILL'));
    return members.length === 0;
  });
}

/** They are at `nmPrivate/APPLICATION/CONTAINER/CONTAINER.pid`. */
function leadersOnFile(nodeDir: string): string[] {
  const children = (dir: string): string[] =>
    (unlessGone(() => readdirSync(dir)) ?? []).map((name) => join(dir, name));
  return children(join(nodeDir, 'local/nmPrivate'))
    .flatMap(children)
    .flatMap(children)
    .filter((file) => file.endsWith('.pid'))
    .flatMap((file) => unlessGone(() => readFileSync(file, 'utf8').trim()) || []);
}

function membersOf(sessions: Set<string>): { pid: number; session: string }[] {
  if (sessions.size === 0) return [];
  return liveProcesses().flatMap(({ pid }) => {
    const stat = unlessGone(() => readFileSync(`/proc/${pid}/stat`, 'utf8'));
    // After the name come the state, the parent, the group and the session.
    const session = stat?.slice(stat.lastIndexOf(')') + 2).split(' ')[3];
    return session && sessions.has(session) ? { pid, session } : [];
  });
}

/** A container may change its folder, its variables or its output, but hardly all three. */
function belongsTo(nodeDir: string, pid: number): boolean {
  const traces = [
    () => readlinkSync(`/proc/${pid}/cwd`),
    () => readFileSync(`/proc/${pid}/environ`, 'utf8'),
    () => readlinkSync(`/proc/${pid}/fd/2`),
  ];
  return traces.some((trace) => unlessGone(trace)?.includes(`${nodeDir}/`));
}
