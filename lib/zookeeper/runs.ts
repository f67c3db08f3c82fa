// Finds and removes the trees of a cluster's runs.
import { isIPv6 } from 'node:net';
import { ANYONE, type Auth, runCredential } from './access.ts';
import { inBatches } from './batches.ts';
import { clusterPath, isSegment, type RunId, runPaths, SIDECARS } from './layout.ts';
import { hasCode, ignoring, Session } from './session.ts';

/** The time for `removeAsWorker`. It is ample, as the server has just answered the sidecar. */
const SECOND_SESSION_MS = 30_000;

/** Lists the runs that have nodes in a cluster. It waits for a connection. */
export function listRuns(
  session: Session,
  cluster: string,
  signal?: AbortSignal,
): Promise<{ app: string; run: string }[]> {
  const below = async (path: string): Promise<string[]> =>
    ((await session.children(path)) ?? []).filter((name) => isSegment(name) && name !== SIDECARS);
  return session.retrying(async () => {
    const runs = [];
    for (const app of await below(clusterPath(cluster))) {
      for (const run of await below(`${clusterPath(cluster)}/${app}`)) runs.push({ app, run });
    }
    return runs;
  }, signal);
}

/** Removes a run's nodes, and its app's if that is then empty. It waits for a connection. */
export function removeRun(
  session: Session,
  id: RunId & { auth?: Auth; credential?: string },
  signal?: AbortSignal,
): Promise<void> {
  const paths = runPaths(id);
  return session.retrying(async () => {
    for (let gone = false; !gone; signal?.throwIfAborted()) {
      // `open` goes first, so that a worker that still runs does not put back what is removed.
      await session.remove(paths.open).catch(ignoring('NO_NODE'));
      try {
        await session.removeTree(paths.run).catch(async (error) => {
          if (!hasCode(error, 'NO_AUTH') || !id.auth) throw error;
          const derived = [id.auth].flat().map((auth) => runCredential(auth, id));
          const kept = id.credential && id.credential !== ANYONE ? [id.credential] : [];
          await removeAsWorker(session, id, [...kept, ...derived]);
          await session.removeTree(paths.run);
        });
        gone = true;
      } catch (error) {
        if (!hasCode(error, 'NOT_EMPTY')) throw error;
      }
    }
    await session.remove(paths.app).catch(ignoring('NO_NODE', 'NOT_EMPTY'));
  }, signal);
}

/**
 * Removes workers' nodes in a session with their credentials. A worker may have made nodes with an
 * ACL that leaves the sidecar out.
 */
async function removeAsWorker({ address }: Session, id: RunId, auth: Auth): Promise<void> {
  const { servers, chroot } = address;
  const hosts = servers.map(({ host, port }) => `${isIPv6(host) ? `[${host}]` : host}:${port}`);
  const worker = new Session({ connect: hosts.join() + chroot, auth });
  const { tickets, names, owners, held, groups } = runPaths(id);
  try {
    await worker.retrying(async () => {
      for (const folder of [tickets, names, owners, held, groups]) {
        const children = (await worker.children(folder)) ?? [];
        await inBatches(children, (child) => worker.removeTree(`${folder}/${child}`));
      }
    }, AbortSignal.timeout(SECOND_SESSION_MS));
  } finally {
    await worker.close();
  }
}
