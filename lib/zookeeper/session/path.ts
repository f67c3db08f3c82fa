// The rules of ZooKeeper's paths.
import { ZooKeeperError } from './error.ts';

/** The server's own rule for a name. It takes nothing outside the Basic Multilingual Plane. */
const NAME = /^(?!\.\.?$)[ -~\u00a0-\ud7ff\uf900-\uffef]+$/;

/** Whether a server would accept a path. */
export const isPath = (path: string): boolean =>
  path === '/' ||
  (path.startsWith('/') &&
    path
      .split('/')
      .slice(1)
      .every((name) => NAME.test(name)));

/** Throws BAD_ARGUMENTS unless a server would accept the path. */
export function checkPath(path: string): void {
  if (isPath(path)) return;
  throw new ZooKeeperError('BAD_ARGUMENTS', `${JSON.stringify(path)} is not a ZooKeeper path.`);
}

export const parentOf = (path: string): string => path.slice(0, path.lastIndexOf('/')) || '/';

export const childOf = (path: string, name: string): string =>
  `${path === '/' ? '' : path}/${name}`;
