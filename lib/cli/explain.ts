// Turns any error that ends a command into a message and an exit code.
import { Problem, type ProblemKind } from '../protocol/problem.ts';
import { SpecError } from '../spec/spec-error.ts';
import { CliError, EXIT } from './exit.ts';

const EXIT_OF: Record<ProblemKind, number> = {
  'malformed-json': EXIT.usage,
  'bad-request': EXIT.usage,
  'too-large': EXIT.usage,
  'invalid-spec': EXIT.usage,
  'invalid-change': EXIT.usage,
  'not-found': EXIT.notFound,
  unauthorized: EXIT.refused,
  forbidden: EXIT.refused,
  'wrong-state': EXIT.refused,
  'wrong-run': EXIT.refused,
  'stale-epoch': EXIT.refused,
  'spec-changed': EXIT.refused,
  'key-reused': EXIT.refused,
  unavailable: EXIT.unreachable,
  'no-sidecar': EXIT.unreachable,
  'no-answer': EXIT.unreachable,
  internal: EXIT.error,
};

const PLAN_AGAIN = 'Run `herdwick plan` again to see what would change now.';

/** The runtime throws these at mistakes in our own code, where a stack is what a report needs. */
const BUGS = [TypeError, RangeError, ReferenceError, SyntaxError];

/** Whether the server has refused a token only because its time is up. */
export const isExpiry = (message: string): boolean => /^The token \S+ expired/.test(message);

/** The advice for a token that has expired. */
export const RENEW_TOKEN = 'Have a new one made with `herdwick token create`.';

/** Returns what to print for an error, and the code to exit with. */
export function explain(error: unknown): CliError {
  if (error instanceof CliError) return error;
  if (error instanceof SpecError) return new CliError(error.message, EXIT.usage);
  if (error instanceof Problem) {
    // The server's own advice is about a header, which the user of a command never writes.
    if (error.kind === 'unauthorized') {
      const message = isExpiry(error.message)
        ? `${error.message} ${RENEW_TOKEN}`
        : "The server refused the token. Set HERDWICK_TOKEN to the server's token, or to a named one that has not been revoked.";
      return new CliError(message, EXIT_OF[error.kind]);
    }
    const fields = (error.errors ?? [])
      .filter(({ detail }) => !error.message.includes(detail))
      .map(({ pointer, detail }) => `  ${pointer}: ${detail}`);
    const lines = [error.message, ...fields, error.kind === 'spec-changed' && PLAN_AGAIN];
    return new CliError(lines.filter(Boolean).join('\n'), EXIT_OF[error.kind]);
  }
  if (!(error instanceof Error)) return new CliError(String(error));
  const bug = BUGS.some((type) => error instanceof type);
  return new CliError((bug && error.stack) || error.message || error.name);
}
