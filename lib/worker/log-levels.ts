// Applies a `log-levels` message to a worker's levels.
import type { LogLevels } from './settings.ts';

/**
 * Returns the levels after a message. A level that it removes goes back to the spec's, and a
 * message that names no logger removes them all.
 */
export function changedLevels(
  levels: LogLevels,
  ofSpec: LogLevels,
  options: Record<string, unknown>,
): LogLevels {
  const changes = Object.entries(options);
  const next = new Map(changes.length > 0 ? Object.entries(levels) : []);
  for (const [logger, level] of changes) {
    if (level === null) next.delete(logger);
    else if (typeof level === 'string') next.set(logger, level.toLowerCase());
    else throw new Error(`The level of ${logger} must be text, or null to remove it.`);
  }
  return { ...ofSpec, ...Object.fromEntries(next) };
}
