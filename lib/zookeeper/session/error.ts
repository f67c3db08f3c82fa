// The errors of ZooKeeper calls, and how the server's numbers map to them.

export type ZooKeeperCode =
  /** There is no connection, or it ended first. A write that was sent may have been applied. */
  | 'CONNECTION_LOSS'
  /** The session was closed by its owner. */
  | 'CLOSED'
  | 'NO_NODE'
  | 'NODE_EXISTS'
  | 'NOT_EMPTY'
  | 'BAD_VERSION'
  | 'NO_AUTH'
  | 'INVALID_ACL'
  | 'NO_CHILDREN_FOR_EPHEMERALS'
  | 'BAD_ARGUMENTS'
  | 'TOO_LARGE'
  /** Any other refusal by the server, such as a quota. */
  | 'REFUSED';

/** A failed call. Callers tell failures apart by `code`. */
export class ZooKeeperError extends Error {
  override readonly name = 'ZooKeeperError';

  constructor(
    readonly code: ZooKeeperCode,
    message: string,
    /** The node in question. For `multi`, it is that of the operation that failed. */
    readonly path?: string,
  ) {
    super(message);
  }
}

/** Whether an error is a `ZooKeeperError` with one of these codes. */
export const hasCode = (error: unknown, ...codes: ZooKeeperCode[]): error is ZooKeeperError =>
  error instanceof ZooKeeperError && codes.includes(error.code);

/** For `catch`: turns these failures into `undefined`. */
export const ignoring =
  (...codes: ZooKeeperCode[]) =>
  (error: unknown): undefined => {
    if (!hasCode(error, ...codes)) throw error;
  };

/** Returns the error of a call on a session that is closed. */
export const closedError = (): ZooKeeperError =>
  new ZooKeeperError('CLOSED', 'The ZooKeeper session is closed.');

const REFUSALS: Record<number, [ZooKeeperCode, string]> = {
  [-8]: ['BAD_ARGUMENTS', 'the call is malformed'],
  [-101]: ['NO_NODE', 'it or its parent does not exist'],
  [-102]: ['NO_AUTH', 'an ACL forbids it'],
  [-103]: ['BAD_VERSION', 'it has another version'],
  [-108]: ['NO_CHILDREN_FOR_EPHEMERALS', 'its parent is ephemeral'],
  [-110]: ['NODE_EXISTS', 'it exists'],
  [-111]: ['NOT_EMPTY', 'it has children'],
  [-114]: ['INVALID_ACL', 'the ACL is not valid'],
};

/** Connection lost, timed out (twice), session expired, session moved, and throttled. */
const CURED_BY_RECONNECTING = [-4, -7, -122, -112, -118, -127];

/**
 * Returns the error for a server's number, or undefined if that is about the connection and not the
 * call.
 */
export function refusal(number: number, verb: string, path: string): ZooKeeperError | undefined {
  if (CURED_BY_RECONNECTING.includes(number)) return undefined;
  const [code, reason] = REFUSALS[number] ?? ['REFUSED', `error ${number}`];
  return new ZooKeeperError(code, `ZooKeeper cannot ${verb} ${path}: ${reason} (${code}).`, path);
}
