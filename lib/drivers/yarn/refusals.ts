import { RemoteError } from './hadoop/errors.ts';

export function isRemote(error: unknown, ...classNames: string[]): error is RemoteError {
  if (!(error instanceof RemoteError)) return false;
  return classNames.length === 0 || classNames.includes(error.className);
}

export function sentence(error: unknown): string {
  const text = (error instanceof Error ? error.message : String(error)).replace(/\s+/g, ' ').trim();
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
