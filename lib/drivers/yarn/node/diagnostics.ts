// Reads a container's diagnostics, which are entries that the NM has strung together, each after a
// timestamp.

const STAMP = /\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}\]/;
const STDERR_HEADING = /^Last \d+ bytes of stderr :\n/m;

/** An entry that the NM adds after the exit, and advice that it gives to MapReduce's users. */
const AFTER_STDERR = new RegExp(
  `\\n(\\n${STAMP.source}(Sent signal|Exception when|Container )|Please check whether your <HADOOP_HOME>)[^]*`,
);

/** Entries that say how the process ended and not why. */
const BOILERPLATE =
  /^(Sent signal|Container exited with|Container killed on request|Killed by ext)/;

const MAX_WORDS_LENGTH = 500;

/** The end of stderr, which the NM quotes for exit codes other than 137 and 143. */
export function stderrIn(diagnostics: string): Buffer | undefined {
  // It is quoted twice, and the start of long diagnostics is cut off.
  const [, ...quotes] = diagnostics.split(STDERR_HEADING);
  const quote = quotes.at(-1)?.replace(AFTER_STDERR, '');
  return quote === undefined ? undefined : Buffer.from(quote.replace(/\n\n$/, ''));
}

/** Why YARN's own scripts failed. It means nothing if our script ran, and so made a stderr. */
export function launchFaultIn(diagnostics: string): string | undefined {
  const [, script] = /^Last \d+ bytes of prelaunch\.err :\n(.+)/m.exec(diagnostics) ?? [];
  const [, executor] = /^Exception message: (.+)/m.exec(diagnostics) ?? [];
  // The reason comes last, after the script's long path.
  return (script ?? executor)?.slice(-MAX_WORDS_LENGTH);
}

/** Whether the NM was killing the container, and if so whether for its use of memory. */
export function killIn(diagnostics: string): 'memory' | 'other' | undefined {
  if (/ beyond (the )?'?(physical|virtual)'? memory limit/i.test(diagnostics)) return 'memory';
  return /Container killed|Killing container/i.test(diagnostics) ? 'other' : undefined;
}

/** What the process ended with when the NM killed it. */
export function exitCodeIn(diagnostics: string): number | undefined {
  const code = /Container killed on request\. Exit code is ([1-9]\d{0,9})\b/.exec(diagnostics)?.[1];
  return code === undefined ? undefined : Number(code);
}

/**
 * Why YARN ended it. Only one line, as what follows is a stack trace, or a dump of the process
 * tree that shows the program's arguments.
 */
export function yarnsWords(diagnostics: string): string | undefined {
  const entry = diagnostics
    .split(STAMP)
    .map((each) => each.trim())
    .find((each) => each && !BOILERPLATE.test(each));
  const [first, ...rest] = entry?.split('\n') ?? [];
  // A failed launch has its reason further down.
  const reason = rest.find((line) => line.startsWith('Exception message: '));
  return [first, reason].filter(Boolean).join(' ').slice(0, MAX_WORDS_LENGTH) || undefined;
}
