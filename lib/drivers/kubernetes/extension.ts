// Variables that extend the image's own, as in `PATH: /x:$PATH`. Only a shell in the container can
// see the image's value, so the launch leaves such a variable alone and brings a script that sets it.
import { assignmentWord, type Extensions, isExportable, saveInherited } from '../kit/shell.ts';

/** The variable that holds the script. A probe is fixed before the launch, and finds it there too. */
export const EXTENSION = 'HERDWICK_EXTEND';

/** Runs the script, if the launch has one. */
export const EXTEND = `eval "\${${EXTENSION}-}"`;

/** Throws if a variable cannot be extended, as for a `bare` command, which runs with no shell. */
export function checkExtensions(extend: Extensions, bare: boolean): void {
  for (const name of Object.keys(extend)) {
    const cannot = `The variable ${name} cannot extend the image's own value`;
    if (!isExportable(name)) throw new Error(`${cannot}, as no shell can set it. Give it in full.`);
    if (!bare) continue;
    throw new Error(
      `${cannot}: on Kubernetes a command that is a list runs with no shell. Write the command as a string, or give ${name} in full.`,
    );
  }
}

export function extensionScript(extend: Extensions): string {
  const exports = Object.keys(extend).map((name) => `export ${assignmentWord(name, '', extend)}`);
  return [saveInherited(extend), ...exports].filter(Boolean).join('\n');
}
