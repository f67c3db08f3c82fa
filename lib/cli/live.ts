import { createLogUpdate } from 'log-update';

/** Lines on a terminal that are redrawn in place. */
export function liveLines(stream: NodeJS.WriteStream): ReturnType<typeof createLogUpdate> {
  // Hiding the cursor would install signal handlers, and `run` needs Ctrl-C for itself.
  return createLogUpdate(stream, { showCursor: true });
}
