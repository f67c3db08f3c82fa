// Who may write what in Herdwick's nodes. docs/reference/znodes.md has the table.
import { createHmac } from 'node:crypto';
import { ROOT, type RunId } from './layout.ts';
import { type Acl, digestAcl, OPEN, type PathAcl, WORLD_READABLE } from './session.ts';

const READ = 1;
const WRITE = 2;
const CREATE_AND_DELETE = 4 | 8;

/** The sidecars' `user:password`, or during a rotation several, the current one first. */
export type Auth = string | readonly string[];

/** Stands in for the credential of a run that has workers which were launched with none. */
export const ANYONE = 'anyone';

/**
 * The ACL of `/herdwick`, in which clusters with other credentials make their nodes too. Nobody can
 * change it. Anyone may delete a child, but ZooKeeper deletes no node that has children, so a
 * cluster's node is safe once it has `_sidecars`.
 */
export const ROOT_ACL: Acl = [
  { scheme: 'world', id: 'anyone', permissions: READ | CREATE_AND_DELETE },
];

/** Returns the ACL of the nodes that anyone may read, and only sidecars may change. */
export const ownAcl = (auth: Auth): Acl => [...[auth].flat().flatMap(digestAcl), ...WORLD_READABLE];

/** Returns the ACLs for creating the path to a node: `own` for each but the shared root. */
export const pathAcl =
  (own: Acl): PathAcl =>
  (path) =>
    path === ROOT ? ROOT_ACL : own;

/**
 * Derives the `user:password` of a run's workers from the sidecar's, so every sidecar gets the
 * same.
 */
export function runCredential(auth: string, { cluster, app, run }: RunId): string {
  const hmac = createHmac('sha256', auth.slice(auth.indexOf(':') + 1));
  return `run:${hmac.update(`herdwick/${cluster}/${app}/${run}`).digest('base64url')}`;
}

const only = (permissions: number, auth: string): Acl =>
  digestAcl(auth).map((entry) => ({ ...entry, permissions }));

/**
 * Returns the ACL of a node that a worker makes. It allows no children, so whoever may delete in
 * its folder can always delete it.
 */
export const leafAcl = (credential?: string): Acl =>
  credential ? [...WORLD_READABLE, ...only(WRITE, credential)] : OPEN;

/** The three ACLs in a run's tree. */
export interface RunAcls {
  /** For the nodes that only sidecars change. */
  own: Acl;
  /** For the folders in which workers make and delete nodes. */
  folder: Acl;
  /** For the nodes in those folders. */
  leaf: Acl;
}

/** Returns a run's ACLs. With no `auth`, everything is open. */
export function runAcls(id: RunId & { auth?: Auth; credential?: string }): RunAcls {
  const [first] = [id.auth ?? []].flat();
  if (!id.auth || !first) return { own: OPEN, folder: OPEN, leaf: OPEN };
  const { credential = runCredential(first, id) } = id;
  const own = ownAcl(id.auth);
  if (credential === ANYONE) {
    const anyone = { scheme: 'world', id: 'anyone', permissions: CREATE_AND_DELETE };
    return { own, folder: [...own, anyone], leaf: OPEN };
  }
  const folder = [...own, ...only(CREATE_AND_DELETE, credential)];
  return { own, folder, leaf: leafAcl(credential) };
}
