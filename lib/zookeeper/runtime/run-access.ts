// What every recipe of a worker is given: its run's nodes, and who it is.
import type { RunPaths } from '../layout.ts';
import type { Acl, Session } from '../session.ts';

/** The session and paths by which a worker reaches its run's nodes. */
export interface RunAccess {
  session: Session;
  paths: RunPaths;
  /** The ACL of the nodes that the worker makes. */
  acl: Acl;
}

/** One attempt of one process. */
export interface Identity {
  process: string;
  attempt: number;
}
