/** A driver says why a run waits only after this. Shorter waits are normal, and each reason costs a commit. */
export const NOTEWORTHY_MS = 3000;
