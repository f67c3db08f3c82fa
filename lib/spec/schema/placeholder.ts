/** Stands for a command that a converted file did not hold. The schema refuses it. */
export const PLACEHOLDER = 'REPLACE_ME_WITH_A_COMMAND';

export function isUnwritten(command: unknown): command is string {
  return typeof command === 'string' && command.startsWith(PLACEHOLDER);
}
