// Reads the values of the servers' flags, and reports a bad setting as a mistake of usage.
import { InvalidArgumentError } from 'commander';
import { CliError, EXIT } from '../lib/cli/exit.ts';
import { parseMemory } from '../lib/spec/schema/units.ts';

/** Makes a parser of whole numbers in this range. */
export function whole(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && +text >= min && +text <= max) return +text;
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

/** Parses a size into mebibytes. */
export function memory(text: string): number {
  const mebibytes = parseMemory(text);
  if (mebibytes) return mebibytes;
  throw new InvalidArgumentError('Give a size such as 512Mi or 4G.');
}

/**
 * Runs `work`, and reports any error as a mistake of usage. It is for work that calls no server,
 * where a fault can only be in the user's settings.
 */
export function asUsage<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new CliError((error as Error).message, EXIT.usage);
  }
}
