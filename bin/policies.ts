// Loads a user's own slow policies, for `--policies`.
import { pathToFileURL } from 'node:url';
import { CliError, EXIT } from '../lib/cli/exit.ts';
import { type Policy, withPolicies } from '../lib/state/index.ts';

/** Returns the built-in slow policies, and those that the module in `file` exports. */
export async function loadPolicies(file: string): Promise<readonly Policy[]> {
  try {
    const { policies } = (await import(pathToFileURL(file).href)) as { policies?: unknown };
    if (!Array.isArray(policies)) throw new Error('It must export a list named "policies".');
    return withPolicies(policies);
  } catch (error) {
    throw new CliError(`Cannot use --policies ${file}: ${(error as Error).message}`, EXIT.refused);
  }
}
