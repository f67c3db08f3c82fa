// Puts a command and its environment into a shell script, so that they arrive byte for byte.

/** Variables that dash or bash would refuse or rewrite. */
const SHELL_OWNED =
  /^(_|BASH\w*|COMP_\w+|DIRSTACK|EPOCH\w+|E?UID|FUNCNAME|GROUPS|HISTCMD|LINENO|OPTIND|PIPESTATUS|PPID|S?RANDOM|SECONDS|SHELLOPTS|SHLVL)$/;

/** Quoted words to follow `export`, and then `exec`. */
export interface Invocation {
  exported: string;
  program: string;
}

export function toArgv(command: string | string[]): string[] {
  return typeof command === 'string' ? ['/bin/sh', '-c', command] : command;
}

/** Any other variable is given through `env`, and so shows among its arguments for an instant. */
export function isExportable(name: string): boolean {
  return /^[A-Za-z_]\w*$/.test(name) && !SHELL_OWNED.test(name);
}

export function invocationOf(command: string | string[], env: Record<string, string>): Invocation {
  let argv = toArgv(command);
  if (!argv[0]) throw new Error('the command is empty');
  const exported: string[] = [];
  const awkward: string[] = [];
  for (const [name, value] of Object.entries(env)) {
    if (!/^[^=]+$/.test(name)) throw new Error("a variable's name is empty or holds an =");
    (isExportable(name) ? exported : awkward).push(`${name}=${value}`);
  }
  if (awkward.length > 0) {
    // `env` would take a program with = in its path for one more variable.
    const shield = argv[0].includes('=') ? ['/usr/bin/nice', '-n', '0'] : [];
    argv = ['/usr/bin/env', '--', ...awkward, ...shield, ...argv];
  }
  return { exported: quoted(...exported), program: quoted(...argv) };
}

export function quoted(...texts: string[]): string {
  if (texts.some((text) => text.includes('\0'))) {
    throw new Error('the command or its environment holds a NUL character');
  }
  return texts.map((text) => `'${text.replaceAll("'", `'\\''`)}'`).join(' ');
}
