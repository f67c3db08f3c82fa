// The kinds of entry in an app's history. Users filter by them and the store keeps them, so a kind
// is never renamed.
import type { FinalState } from './rm.ts';

/** A kind of history entry that Herdwick writes. A run's last entry has its final state as its kind. */
export type HistoryKind =
  // What users ordered.
  | 'spec'
  | 'flex'
  | 'restart'
  | 'rollback'
  | 'message'
  // The life of a run.
  | 'run'
  | 'stopping'
  | 'overdue'
  | FinalState
  // The life of a container.
  | 'request'
  | 'cancel'
  | 'allocated'
  | 'adopted'
  | 'started'
  | 'ready'
  | 'release'
  | 'ended'
  | 'unknown'
  // What happened to instances and roles.
  | 'address'
  | 'answered'
  | 'data'
  | 'gang'
  | 'group'
  | 'role'
  | 'secret'
  | 'slow'
  | 'update'
  // What happened to the cluster.
  | 'blacklist'
  | 'caveat'
  | 'clock'
  | 'host'
  | 'outage'
  | 'waiting'
  // What happened to the store. `trimmed` stands for entries that are no longer kept.
  | 'trimmed'
  | 'went-back';
