/** A call to the back end that takes longer has failed, though it may yet land. */
export const CALL_TIMEOUT_MS = 2_000;

/** No request waits on a backup or restore, whose calls may cross a slow line or await a new table. */
export const WHOLE_TABLE_TIMEOUT_MS = 60_000;

/** A step that has not been committed by then is answered with 503. */
export const STEP_DEADLINE_MS = 4_000;

/** A request carries on with a large change for this long. Ticks do the rest. */
export const FOLLOW_THROUGH_MS = 10_000;

/** A tick starts on no more apps after this, to stay within a Worker's 30 s. */
export const TICK_DEADLINE_MS = 15_000;

/** How many apps one request loads at once: as many calls as a Worker may have waiting for a reply. */
export const LOADS_AT_ONCE = 6;

/** A tick that failed is due again after this. */
export const TICK_RETRY_MS = 5_000;

/** How often a function instance reads all timers, for those that a clock wrote while it was ahead. */
export const TIMER_SWEEP_MS = 2 * 60_000;

/** A cache that was current this recently is decided on without a read. A wrong guess costs a put. */
export const CACHE_TRUST_MS = 60_000;

/** Of records as JSON. The heap holds about three times that, and a Worker has 128 MB. */
export const CACHE_BYTES = 32 * 1024 * 1024;

/** A marker's commit follows it within a step's deadline, or its writer has died or stalled. */
export const MARKER_GRACE_MS = 5_000;

/** A partition takes 1,000 writes a second, and each shard costs every tick and poll one read. */
export const SHARDS = 4;

/** A revoked token or a retired secret works on other function instances for at most this long. */
export const ROSTER_TRUST_MS = 5_000;

/** Unknown tokens make a function instance read the known ones at most this often. */
export const ROSTER_REREAD_MS = 1_000;

/** How often liveness is stored. A sidecar's loss has to show within a minute. */
export const RM_NOTE_EVERY_MS = 15_000;
export const TICK_NOTE_EVERY_MS = 60_000;

/** An outage that lasts is taken to last this much longer, or a short time limit would be renewed without rest. */
export const OUTAGE_AHEAD_MS = 5_000;

/** A function instance presses the doorbell at most this often, and polls stay alert for twice as long. */
export const DOORBELL_EVERY_MS = 10_000;

/** Most commands are answered sooner, and then it costs no commit to note that the RM has them. */
export const NOTE_TAKEN_AFTER_MS = 2_000;

/** Of an epoch that was never issued. It leaves half of the safe integers to be issued after it. */
export const MAX_OWN_EPOCH = 2 ** 52;

/** Of a commit's data. DynamoDB's limit is 400 KB, with keys and other attributes. */
export const ITEM_DATA_BYTES = 384 * 1024;

/** Of changes as JSON in one chunk of a snapshot, and of the chunk once compressed. */
export const CHUNK_CHARS = 1_000_000;
export const CHUNK_BYTES = 350 * 1024;

/** When to snapshot and what to keep. */
export interface UpkeepPolicy {
  /** A tail shorter than this, in write units, is cheaper to read than to snapshot. */
  minTailUnits: number;
  /** The latest commits stay as history, however old. */
  keptCommits: number;
  retentionMs: number;
}

/** Upkeep that failed or died is tried again by the first commit after this. */
export const UPKEEP_RETRY_MS = 60_000;

/** Commits that a trim reads, raises the floor over and deletes before it reads more. */
export const TRIM_PAGE = 500;

/** In write units. A cache that is further behind, and by two snapshots' worth, is loaded afresh. */
export const LONG_TAIL_UNITS = 1_000;
