// What users of `herdwick/worker` are handed. It imports no session, so that its types need none of
// Node's or of the ZooKeeper client's.
import type { ReadyEndpoint } from '../../protocol/registry.ts';

/**
 * Says why a process does not have a rank or a membership, and never will.
 *
 * @example
 * const { lost } = await worker.register({ address });
 * lost.addEventListener('abort', () => console.error(lost.reason.code));
 */
export class ClaimError extends Error {
  override readonly name = 'ClaimError';

  constructor(
    /**
     * `superseded`: a later attempt of the instance has the rank. `taken`: ZooKeeper lost its data,
     * and another process got the rank first. `in-use`: another process of this attempt has the
     * same name. `full`: the run has all the ranks that it may.
     */
    readonly code: 'superseded' | 'taken' | 'in-use' | 'full',
    message: string,
  ) {
    super(message);
  }
}

/** How the members of a group went. */
export interface Emptied {
  /** The members that left, by instance or `instance.name`. */
  finished: string[];
  /** Those that went without leaving, and did not come back. */
  crashed: string[];
}

/** The ready endpoints after a change, and what the change was. */
export interface EndpointChange {
  /** All that are ready now, by role and index. */
  endpoints: ReadyEndpoint[];
  added: ReadyEndpoint[];
  removed: ReadyEndpoint[];
}
