// Each container's group is led by a small `sh`, which outlives the server to record the exit code.
//
// It reads its script from stdin, and the driver sends that only after recording its pid. So a
// driver killed at any instant leaves either a recorded process or one that does nothing. This also
// keeps the command and its environment out of the wrapper's line in `ps`.

/** Variables that dash or bash would refuse or rewrite. */
const SHELL_OWNED =
  /^(_|BASH\w*|COMP_\w+|DIRSTACK|EPOCH\w+|E?UID|FUNCNAME|GROUPS|HISTCMD|LINENO|OPTIND|PIPESTATUS|PPID|S?RANDOM|SECONDS|SHELLOPTS|SHLVL)$/;

export function toArgv(command: string | string[]): string[] {
  return typeof command === 'string' ? ['/bin/sh', '-c', command] : command;
}

/**
 * The braces make a script that was cut short a syntax error. The trap lets the wrapper outlast
 * signals to the group, and unlike an ignored signal it is not inherited. The container's stderr is
 * descriptor 3, so that the wrapper's own remarks ("Killed") stay out of it. The exit code goes to
 * the record, and back along stdin in case the disk is full.
 */
export function wrapperScript(command: string | string[], env: Record<string, string>): string {
  let argv = toArgv(command);
  if (!argv[0]) throw new Error('the command is empty');
  const exported: string[] = [];
  const awkward: string[] = [];
  for (const [name, value] of Object.entries(env)) {
    if (!/^[^=]+$/.test(name)) throw new Error("a variable's name is empty or holds an =");
    const plain = /^[A-Za-z_]\w*$/.test(name) && !SHELL_OWNED.test(name);
    (plain ? exported : awkward).push(`${name}=${value}`);
  }
  if (awkward.length > 0) {
    // `env` would take a program with = in its path for one more variable.
    const shield = argv[0].includes('=') ? ['/usr/bin/nice', '-n', '0'] : [];
    argv = ['/usr/bin/env', '--', ...awkward, ...shield, ...argv];
  }
  return `{
printf '\\n{"began":true}' >&4
trap : HUP INT QUIT TERM USR1 USR2 ALRM
(exec </dev/null 2>&3 3>&- 4>&-; export ${words(exported)}; exec ${words(argv)})
set -- $?
printf '\\n{"exitCode":%d}' "$1" >&4
echo "$1" >&0
exit "$1"
}
`;
}

function words(texts: string[]): string {
  if (texts.some((text) => text.includes('\0'))) {
    throw new Error('the command or its environment holds a NUL character');
  }
  return texts.map((text) => `'${text.replaceAll("'", `'\\''`)}'`).join(' ');
}
