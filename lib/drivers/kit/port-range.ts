// The range from which drivers choose ports.
/** Below the ephemeral range, so no outgoing connection takes a port between grant and launch. */
export const FIRST_PORT = 20_000;
export const PORT_COUNT = 12_768;
