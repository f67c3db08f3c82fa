// The items of the partition `liveness`, which say when something was last heard.

export const LIVENESS = 'liveness';

export interface Heard {
  at: number;
  /** It is empty while the sidecar reaches its RM. */
  fault?: string;
  /** Of the sidecar that was heard. */
  epoch?: number;
  /** From when that sidecar has been heard with no silence and no fault. */
  since?: number;
  /** When a sidecar of the cluster was last refused for its clock. */
  skewedAt?: number;
}

/** A contact as it was stored when this instance last took the sidecar for silent. */
export type Silence = Heard & { noticedAt: number };
