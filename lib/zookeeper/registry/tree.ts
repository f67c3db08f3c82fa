// What the parts of a run's registry share.
import type { RunAcls } from '../access.ts';
import type { RunPaths } from '../layout.ts';
import { type Acl, ignoring, type Session, ZooKeeperError } from '../session.ts';

/** The session, paths and ACLs by which the sidecar reaches one run's nodes. */
export class Tree {
  constructor(
    readonly session: Session,
    readonly paths: RunPaths,
    readonly acls: RunAcls,
  ) {}

  /** Creates a node, unless it exists. */
  async put(path: string, acl: Acl, data = ''): Promise<void> {
    await this.session.create(path, data, { acl }).catch(ignoring('NODE_EXISTS'));
  }

  /** Lists a folder and leaves a watch on it. Throws if it is missing. */
  async list(folder: string): Promise<string[]> {
    const children = await this.session.watching.children(folder);
    if (children) return children;
    throw new ZooKeeperError('NO_NODE', `${folder} was deleted.`, folder);
  }
}
