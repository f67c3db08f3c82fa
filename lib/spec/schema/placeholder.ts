// The placeholder that `herdwick convert` writes where the user has yet to give a command.
/** Stands for a command that a converted file did not hold. The schema refuses it. */
export const PLACEHOLDER = 'REPLACE_ME_WITH_A_COMMAND';

/** Whether a command is still the placeholder. */
export function isUnwritten(command: unknown): command is string {
  return typeof command === 'string' && command.startsWith(PLACEHOLDER);
}
