// Words errors for endings, warnings and wait reasons.
/** An error's message, on one line and with a full stop. */
export function sentence(error: unknown): string {
  // Node's error for a name with several addresses has no message of its own.
  const [cause = error] = error instanceof AggregateError ? (error.errors as unknown[]) : [];
  const text = (cause instanceof Error ? cause.message : String(cause)).replace(/\s+/g, ' ').trim();
  return /[.!?]$/.test(text) ? text : `${text}.`;
}
