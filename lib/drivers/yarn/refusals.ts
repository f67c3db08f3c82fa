import { RemoteError } from './hadoop/errors.ts';

export function isRemote(error: unknown, ...classNames: string[]): error is RemoteError {
  if (!(error instanceof RemoteError)) return false;
  return classNames.length === 0 || classNames.includes(error.className);
}
