// The items of the partition `liveness`, which say when something was last heard.

/** The partition's key. */
export const LIVENESS = 'liveness';

/** When a cluster's sidecar, the ticks or the doorbell was last heard. */
export interface Heard {
  at: number;
  /** The same moment by the sidecar's clock, which servers share although their own may differ. */
  signedAt?: number;
  /** Why the sidecar cannot reach its RM. It is empty while it can. */
  fault?: string;
  /** The epoch of the sidecar that was heard. */
  epoch?: number;
  /** From when that sidecar has been heard with no silence and no fault. */
  since?: number;
  /** When a sidecar of the cluster was last refused for its clock. */
  skewedAt?: number;
}

/** An item as this instance last read it, and by how much it then took its own clock to be ahead. */
export type Sighting = Heard & { seenAt: number; leadMs: number };

/** How far this instance's clock was ahead of a sidecar's, at the last of its calls that was noted. */
export interface Offset {
  ms: number;
  epoch?: number;
  /** The call before showed the same, so this one was not held up, and neither clock has stepped. */
  steady: boolean;
}
