// Exit codes, and the error that carries one.

/** The exit codes. Scripts rely on them, and docs/reference/cli.md lists them. */
export const EXIT = {
  ok: 0,
  /** The app failed, or ended before it was ready; or a worker failed a message. */
  failed: 1,
  /** `plan` found something to change. The code is the one that `diff` uses. */
  changes: 1,
  usage: 2,
  notFound: 3,
  refused: 4,
  unreachable: 5,
  timedOut: 6,
  error: 7,
} as const;

/** Ends a command with a message and no stack. An empty message prints nothing. */
export class CliError extends Error {
  constructor(
    message: string,
    readonly exitCode: number = EXIT.error,
  ) {
    super(message);
  }
}
