// The variables that only a driver can give a container: its secrets, and its data folder.
import { basename, dirname, join } from 'node:path';
import type { RunListener } from '../../../protocol/driver.ts';
import type { CommandOf } from '../../../protocol/rm.ts';
import { isExportable } from '../shell.ts';

export type ReadSecret = RunListener['secret'];

/** Values by variable. Throws if one cannot be given. */
export function secretVariables(
  secrets: CommandOf<'launch'>['secrets'] = {},
  read: ReadSecret,
): Record<string, string> {
  const values = Object.entries(secrets).map(([variable, name]) => {
    if (isExportable(variable)) return [variable, read(name)];
    throw new Error(
      `The variable ${variable} cannot hold a secret. No shell can export it, so \`ps\` would show its value.`,
    );
  });
  return Object.fromEntries(values);
}

/** The host is in the path because several may share one disk, as pretend hosts do. */
export function dataFolder(root: string, host: string, app: string, instance: string): string {
  const misfit = [host, app, instance].find((name) => /^\.{0,2}$|[/\0]/.test(name));
  if (misfit !== undefined) throw new Error(`"${misfit}" cannot name a data folder.`);
  return join(root, host, app, instance);
}

/**
 * The file which says that a data folder was once seen to hold something. It is beside the folder,
 * because programs such as initdb refuse one that is not empty.
 */
export function usedMarkOf(folder: string): string {
  return join(dirname(folder), `.${basename(folder)}.used`);
}
