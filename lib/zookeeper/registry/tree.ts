import type { RunAcls } from '../access.ts';
import type { RunPaths } from '../layout.ts';
import { type Acl, ignoring, type Session, ZooKeeperError } from '../session.ts';

/** One run's nodes, as the parts of its registry reach them. */
export class Tree {
  constructor(
    readonly session: Session,
    readonly paths: RunPaths,
    readonly acls: RunAcls,
  ) {}

  async put(path: string, acl: Acl, data = ''): Promise<void> {
    await this.session.create(path, data, { acl }).catch(ignoring('NODE_EXISTS'));
  }

  /** Leaves a watch. */
  async list(folder: string): Promise<string[]> {
    const children = await this.session.watching.children(folder);
    if (children) return children;
    throw new ZooKeeperError('NO_NODE', `${folder} was deleted.`, folder);
  }
}
