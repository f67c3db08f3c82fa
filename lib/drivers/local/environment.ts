// What a container inherits of the server's environment.
/** An allow-list, because the server's environment holds secrets under names we cannot foresee. */
const INHERITED = /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|LC_[A-Z]+|TZ|TMPDIR)$/;

/** Returns the server's variables that every container gets. */
export function inheritedEnv(): Record<string, string> {
  const env: Record<string, string> = {};
  for (const [name, value] of Object.entries(process.env)) {
    if (INHERITED.test(name) && value !== undefined) env[name] = value;
  }
  return env;
}
