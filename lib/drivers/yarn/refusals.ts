// Tells Hadoop's refusals from failures to reach it.
import { RemoteError } from './hadoop/errors.ts';

/** Whether a server answered with an exception, and with one of these Java classes if any are named. */
export function isRemote(error: unknown, ...classNames: string[]): error is RemoteError {
  if (!(error instanceof RemoteError)) return false;
  return classNames.length === 0 || classNames.includes(error.className);
}
