// ZooKeeper's access control lists, and the digest scheme's form of a password.
import { createHash } from 'node:crypto';

/** Who may do what to a node. Join two with a spread: `[...digestAcl(auth), ...WORLD_READABLE]`. */
export type Acl = readonly { scheme: string; id: string; permissions: number }[];

/** The ACLs of the nodes along a path: one for all, or one for each. */
export type PathAcl = Acl | ((path: string) => Acl);

const READ = 1;
const ALL = 31;

/** Lets anyone do anything. */
export const OPEN: Acl = [{ scheme: 'world', id: 'anyone', permissions: ALL }];
/** Lets anyone read. */
export const WORLD_READABLE: Acl = [{ scheme: 'world', id: 'anyone', permissions: READ }];

/** Returns the user of a `user:password`, and throws if it has another form. */
export function userOf(auth: string): string {
  const user = /^([^:]+):./s.exec(auth)?.[1];
  if (!user) throw new Error('ZooKeeper credentials must be written as USER:PASSWORD.');
  return user;
}

/** Returns the ACL that gives every right to sessions with this `user:password`. */
export function digestAcl(auth: string): Acl {
  const digest = createHash('sha1').update(auth).digest('base64');
  return [{ scheme: 'digest', id: `${userOf(auth)}:${digest}`, permissions: ALL }];
}
