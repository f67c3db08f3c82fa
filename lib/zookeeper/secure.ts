// Brings the ACLs of existing nodes up to date: those that were open to all, and those that name
// the credential of a secret which is being rotated out.
import { ROOT_ACL } from './access.ts';
import { inBatches } from './batches.ts';
import { clusterPath, ROOT, SIDECARS, sidecarPaths } from './layout.ts';
import { type Acl, ignoring, OPEN, type Session } from './session.ts';

const textOf = (acl: Acl): string =>
  [...new Set(acl.map(({ scheme, id, permissions }) => `${scheme}:${id}:${permissions}`))]
    .sort()
    .join();

const same = (a: Acl, b: Acl): boolean => textOf(a) === textOf(b);

/**
 * Gives a node the ACL, if the node exists and has another. `first` runs before the change, so that
 * it runs again if the sidecar dies in between.
 */
export async function secure(
  session: Session,
  path: string,
  acl: Acl,
  first?: () => Promise<void>,
): Promise<void> {
  const present = await session.getAcl(path);
  if (!present || same(present, acl)) return;
  await first?.();
  await session.setAcl(path, acl).catch(ignoring('NO_NODE'));
}

/** Does as `secure`, and to the children too. One that is not ours to change is left as it is. */
export function secureWithChildren(session: Session, folder: string, acl: Acl): Promise<void> {
  return secure(session, folder, acl, async () =>
    inBatches((await session.children(folder)) ?? [], (child) =>
      session.setAcl(`${folder}/${child}`, acl).catch(ignoring('NO_NODE', 'NO_AUTH')),
    ),
  );
}

/**
 * Gives a cluster's own nodes the ACL `own`. Only the active sidecar may call it: a standby would
 * lock out an active one that lacks its credential.
 */
export async function secureCluster(session: Session, cluster: string, own: Acl): Promise<void> {
  const { queue } = sidecarPaths(cluster);
  const isOpen = async (path: string): Promise<boolean> =>
    same((await session.getAcl(path)) ?? [], OPEN);
  const wasOpen = await isOpen(queue);
  for (const path of [queue, `${clusterPath(cluster)}/${SIDECARS}`, clusterPath(cluster)]) {
    await secure(session, path, own);
  }
  // Anybody may have joined an open queue. A sidecar that has the credential joins it again.
  for (const name of wasOpen ? ((await session.children(queue)) ?? []) : []) {
    const path = `${queue}/${name}`;
    if ((await session.exists(path))?.owner === session.id) continue;
    await session.removeTree(path).catch(ignoring('NO_AUTH'));
  }
  // Any other ACL there is an operator's, or another cluster's.
  if (await isOpen(ROOT).catch(ignoring('NO_AUTH'))) {
    await session.setAcl(ROOT, ROOT_ACL).catch(ignoring('NO_AUTH'));
  }
}

/**
 * Removes the nodes of a cluster that has no run and no sidecar. They would otherwise lock out
 * whoever comes next with a new secret, as after a data folder has been deleted.
 */
export async function vacateCluster(session: Session, cluster: string): Promise<void> {
  const path = clusterPath(cluster);
  const nodes = [sidecarPaths(cluster).queue, `${path}/${SIDECARS}`, path];
  // All or none, and ZooKeeper refuses if any of them has another child.
  await session
    .multi(nodes.map((node) => ({ op: 'remove', path: node })))
    .catch(ignoring('NOT_EMPTY', 'NO_NODE', 'NO_AUTH'));
}
