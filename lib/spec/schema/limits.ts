// The limits on a spec, each with the reason for its value.
/**
 * The largest spec. It is stored whole in one commit, and DynamoDB refuses items over 400 KB. The
 * files in it count, as they are also in each kept revision and each launch.
 */
export const MAX_SPEC_BYTES = 128 * 1024;

/**
 * The deepest nesting: far more than any valid document has, and far too little to exhaust a stack.
 */
export const MAX_NESTING = 32;

/** The most roles in an app. Every step looks at every role. */
export const MAX_ROLES = 100;

/**
 * The most instances over all roles of an app. Its whole state is held in one function's memory.
 */
export const MAX_INSTANCES = 100_000;

/**
 * The highest limit on failures. To count failures in a sliding window, the time of each is kept.
 */
export const MAX_FAILURE_LIMIT = 10_000;
export const MAX_FAILURES_PER_HOST = 100;

/** The most slow policies of a role. Each is run on every worker of the role, once a window. */
export const MAX_POLICIES = 10;

/** The most ports of a role. Each container's record holds its port numbers. */
export const MAX_PORTS = 32;

/**
 * The most files of the app, and of each role. A driver writes or fetches each for every container.
 */
export const MAX_FILES = 256;

/**
 * The most variables of the app, and of each role. Every role has the app's, so those count up to
 * `MAX_ROLES` times.
 */
export const MAX_VARIABLES = 1000;

/**
 * The most different references in a role's launch. Each is looked up for each of its containers.
 */
export const MAX_REFERENCES = 1000;

/** File systems take 255 bytes for a name, and macOS 1,024 for a path with the folder's own. */
export const MAX_PATH_PART_BYTES = 255;
export const MAX_PATH_BYTES = 512;

/** The largest spec file. Comments and indentation make a file larger than the spec in it. */
export const MAX_FILE_BYTES = 4 * MAX_SPEC_BYTES;

/** A name has to fit in a DNS label and in a Kubernetes label. */
export const MAX_NAME_LENGTH = 63;

/** The longest command, word or env value. Linux refuses to start a process with one of 128 KiB. */
export const MAX_TEXT_LENGTH = 64 * 1024;

/**
 * The largest variable, with its references filled in. Linux takes 128 KiB, which must also hold
 * its name and what it inherits.
 */
export const MAX_VARIABLE_BYTES = 127 * 1024;

/**
 * The largest command, or word of one, with its references filled in. In a pod it shares Linux's
 * 128 KiB with the supervisor.
 */
export const MAX_WORD_BYTES = 112 * 1024;

/**
 * The most that a command and all its variables may take together. YARN and Kubernetes take 1 MiB,
 * with what the driver adds.
 */
export const MAX_INVOCATION_BYTES = 960 * 1024;

/**
 * The most that a role's templates may take together. It leaves a page of commands within Lambda's
 * 6 MB.
 */
export const MAX_TEMPLATES_BYTES = 3 * 1024 * 1024;

/** The longest duration is ten years, so that any deadline is still a valid date. */
export const MAX_DURATION_MS = 3650 * 86_400_000;

/**
 * The limits on memory, vcores and GPUs are beyond any host. They catch a wrong unit, such as
 * memory given in bytes.
 */
export const MAX_MEMORY_MB = 64 * 1024 * 1024;
export const MAX_VCORES = 10_000;
export const MAX_GPUS = 1000;

/** YARN's priorities are 32-bit integers, and the upper part is left for drivers to use. */
export const MAX_PRIORITY = 2 ** 30 - 1;

/** The most issues that an error shows: more than anyone reads, yet a small reply. */
export const MAX_ISSUES = 50;
