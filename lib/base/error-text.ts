// Puts errors into words, for logs and for status.

/** Returns an error's message, followed by the code or message of its cause if it has one. */
export function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // `fetch` says only "fetch failed".
  const { code, message } = (error.cause ?? {}) as { code?: string; message?: string };
  return code || message ? `${error.message}: ${code ?? message}` : error.message;
}
