// Redrawing on a terminal. It is a file of its own, so that only commands that wait load
// log-update.
import { createLogUpdate } from 'log-update';

/** Returns a function that replaces the lines which it last drew. */
export function liveLines(stream: NodeJS.WriteStream): ReturnType<typeof createLogUpdate> {
  // Hiding the cursor would install signal handlers, and `run` needs Ctrl-C for itself.
  return createLogUpdate(stream, { showCursor: true });
}
