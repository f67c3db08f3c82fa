// Variables that extend the image's own, as in `PATH: /x:$PATH`. Only a shell in the container can
// see the image's value, so the launch leaves such a variable alone and brings a script that sets it.
import type { CommandOf } from '../../protocol/rm.ts';
import { assignmentWord, type Extensions, isExportable, saveInherited } from '../kit/shell.ts';

/** The variable that holds the script. A probe is fixed before the launch, and finds it there too. */
export const EXTENSION = 'HERDWICK_EXTEND';

/** Runs the script, if the launch has one. */
export const EXTEND = `eval "\${${EXTENSION}-}"`;

/**
 * The variables to extend, with their pieces. A secret of the same name wins. Throws if it cannot be
 * done, as for a `bare` command, which runs with no shell.
 */
export function extensionsOf(launch: CommandOf<'launch'>, bare: boolean): Extensions {
  const { extend = {}, secrets = {} } = launch;
  const extensions = Object.entries(extend).filter(([name]) => !Object.hasOwn(secrets, name));
  for (const [name] of extensions) {
    const cannot = `The variable ${name} cannot extend the image's own value`;
    if (!isExportable(name)) throw new Error(`${cannot}, as no shell can set it. Give it in full.`);
    if (!bare) continue;
    throw new Error(
      `${cannot}: on Kubernetes a command that is a list runs with no shell. Write the command as a string, or give ${name} in full.`,
    );
  }
  return Object.fromEntries(extensions);
}

export function extensionScript(extend: Extensions): string {
  const exports = Object.keys(extend).map((name) => `export ${assignmentWord(name, '', extend)}`);
  return [saveInherited(extend), ...exports].filter(Boolean).join('\n');
}
