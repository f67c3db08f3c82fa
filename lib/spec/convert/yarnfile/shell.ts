// Keeps a command's meaning. YARN Services runs it in bash, and a spec's string command runs in sh.

/** Plain words and our own variables, which both shells read alike. The first word is captured. */
const PLAIN = /^ *([\w./-]+)(?: (?:[\w ./:=@%+,-]|\$\{HERDWICK_[A-Z]+\})*)?$/;

/** The words that bash acts on by itself, where sh lacks them or gives them other options. */
const BUILT_IN = new Set(
  `. alias bg bind break builtin caller case cd command compgen complete compopt continue coproc
  declare dirs disown do done echo elif else enable esac eval exec exit export fc fg fi for function
  getopts hash help history if in jobs kill let local logout mapfile popd printf pushd pwd read
  readarray readonly return select set shift shopt source suspend test then time times trap type
  typeset ulimit umask unalias unset until wait while`.split(/\s+/),
);

/**
 * Returns a string command that runs the line as bash would. A list would be neater, but on
 * Kubernetes its bash would be process 1, which passes no SIGTERM on.
 */
export function inBash(line: string): string {
  const program = PLAIN.exec(line)?.[1];
  // An empty line is left for the schema to refuse.
  if (!line.trim() || (program !== undefined && !BUILT_IN.has(program))) return line;
  return `exec /bin/bash -c ${shellWord(line)}`;
}

/** Quotes a text as one word of a shell, if it needs that. */
export function shellWord(text: string): string {
  return /^[\w./:=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
