// The doctor's checks, and the form of what each finds.

/** The names of the checks, in the order in which they are shown. */
export const CHECKS = [
  'url',
  'version',
  'token',
  'store',
  'apps',
  'sidecar',
  'ticks',
  'clock',
] as const;
export type Check = (typeof CHECKS)[number];

/** The result of one check. A warning or a failure comes with its fix. */
export interface Finding {
  check: Check;
  result: 'ok' | 'warning' | 'failed' | 'skipped';
  detail: string;
  fix?: string;
}

export const ok = (check: Check, detail: string): Finding => ({ check, result: 'ok', detail });

export function warning(check: Check, detail: string, fix: string): Finding {
  return { check, result: 'warning', detail, fix };
}

export function failed(check: Check, detail: string, fix: string): Finding {
  return { check, result: 'failed', detail, fix };
}
