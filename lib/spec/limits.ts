/** A spec is stored whole in one commit, and DynamoDB refuses items over 400 KB. */
export const MAX_SPEC_BYTES = 128 * 1024;

/** Far deeper than any valid document, and far too shallow to exhaust a stack. */
export const MAX_NESTING = 32;

/** Every step looks at every role. */
export const MAX_ROLES = 100;

/** Over all roles of an app. Its whole state is held in one function's memory. */
export const MAX_INSTANCES = 100_000;

/** To count failures in a sliding window, the time of each is kept. */
export const MAX_FAILURE_LIMIT = 10_000;
export const MAX_FAILURES_PER_HOST = 100;

/** Each container's record holds its port numbers. */
export const MAX_PORTS = 32;
