// What every driver does when a container's command has ended.
import { fromWholeCharacter } from './utf8.ts';

/**
 * The grace of children that outlive the command. It is short, as the crash is reported only after
 * them.
 */
export const LEFTOVER_GRACE_MS = 2000;

/**
 * The wait after SIGKILL. A process stuck in the kernel, or another user's, must not hide the
 * ending for ever.
 */
export const UNKILLABLE_AFTER_MS = 5000;

/** The programs that pass no signal on, so that their children get a stop's signal along with them. */
export const SHELLS = ['sh', 'bash', 'dash', 'ash', 'zsh', 'ksh', 'mksh', 'csh', 'tcsh', 'fish'];

/** How much of the end of stderr a crash's message holds. */
export const STDERR_TAIL_BYTES = 1000;

/** The message of a crash, from any amount of the end of stderr. */
export function lastWords(stderr: Buffer): string | undefined {
  return fromWholeCharacter(stderr.subarray(-STDERR_TAIL_BYTES)).toString().trim() || undefined;
}
