// The default session timeout. It has a file of its own, so that bin/main.ts can use it without
// loading ZooKeeper's client.

/** Long enough to ride out a pause for garbage collection, or ZooKeeper's own election. */
export const DEFAULT_SESSION_MS = 10_000;
