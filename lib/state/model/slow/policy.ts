// What a slow policy is. `herdwick/server` exports these types, so they only ever grow.
import type { SlowSpec } from '../../../spec/spec.ts';

/** A running worker that is past its warm-up, in no phase, and has work left. */
export interface WorkerMetrics {
  readonly instance: string;
  readonly host: string;
  readonly attempt: number;
  /** `units`, `busyMs` and `total` are as the worker last reported them. */
  readonly units: number;
  readonly busyMs: number;
  readonly total?: number;
  /** Units per busy second, over its latest whole window. */
  readonly rate?: number;
  /** How long its units are known not to have moved. An outage adds nothing. */
  readonly stillMs: number;
}

/** What a policy is shown of one role, once a window. */
export interface Snapshot {
  readonly role: string;
  /** The role's `slow` section, with durations in milliseconds. */
  readonly settings: Readonly<SlowSpec>;
  readonly workers: readonly WorkerMetrics[];
}

/** A worker that a policy finds slow, and why. */
export interface Finding {
  instance: string;
  /** A sentence for status and history. */
  reason: string;
  numbers?: Record<string, number>;
}

/** A rule that picks out a role's slow workers. */
export interface Policy {
  /** As `slow.policies` names it. */
  name: string;
  /** In how many of its windows running a worker must be found. By default 1. */
  windows?: number;
  /** Pure and synchronous: it may be called again for the same window, and on another machine. */
  check(snapshot: Snapshot): Finding[];
}
