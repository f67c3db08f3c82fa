import type { RunPaths } from '../layout.ts';
import type { Acl, Session } from '../session.ts';

/** A worker's way to its run. */
export interface RunAccess {
  session: Session;
  paths: RunPaths;
  /** For the nodes that it makes. */
  acl: Acl;
}

/** One attempt of one process. */
export interface Identity {
  process: string;
  attempt: number;
}
