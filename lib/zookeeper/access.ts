// Who may write what in Herdwick's nodes. docs/reference/znodes.md has the table.
import { createHmac } from 'node:crypto';
import { ROOT, type RunId } from './layout.ts';
import { type Acl, digestAcl, OPEN, type PathAcl, WORLD_READABLE } from './session.ts';

const READ = 1;
const WRITE = 2;
const CREATE_AND_DELETE = 4 | 8;

/** The sidecars' `user:password`, or during a rotation several, the current one first. */
export type Auth = string | readonly string[];

/** In place of a run's credential: it has workers that were launched with none. */
export const ANYONE = 'anyone';

/**
 * Clusters with other credentials make their nodes in the root too. Nobody can change this ACL, and
 * ZooKeeper deletes no node that has children, so a cluster's node is safe once it has `_sidecars`.
 */
export const ROOT_ACL: Acl = [
  { scheme: 'world', id: 'anyone', permissions: READ | CREATE_AND_DELETE },
];

/** Of the nodes that only sidecars may change. */
export const ownAcl = (auth: Auth): Acl => [...[auth].flat().flatMap(digestAcl), ...WORLD_READABLE];

/** For the path to a node that has the ACL `own`. */
export const pathAcl =
  (own: Acl): PathAcl =>
  (path) =>
    path === ROOT ? ROOT_ACL : own;

/** The `user:password` of a run's workers, from the sidecar's. Every sidecar derives the same. */
export function runCredential(auth: string, { cluster, app, run }: RunId): string {
  const hmac = createHmac('sha256', auth.slice(auth.indexOf(':') + 1));
  return `run:${hmac.update(`herdwick/${cluster}/${app}/${run}`).digest('base64url')}`;
}

const only = (permissions: number, auth: string): Acl =>
  digestAcl(auth).map((entry) => ({ ...entry, permissions }));

/** Such a node can have no children, so whoever may delete in its folder can always delete it. */
export const leafAcl = (credential?: string): Acl =>
  credential ? [...WORLD_READABLE, ...only(WRITE, credential)] : OPEN;

export interface RunAcls {
  own: Acl;
  /** Of the folders that workers write in, and of the nodes in those. */
  folder: Acl;
  leaf: Acl;
}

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
