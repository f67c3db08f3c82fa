// Guesses which word a user meant, for the hint in an error message.
import { distance } from 'fastest-levenshtein';

/** Drops what people vary when they spell a word: case, hyphens, underscores and spaces. */
export const fold = (word: string): string => word.toLowerCase().replace(/[-_ ]/g, '');
const letters = (word: string): string => [...word].sort().join('');

/** The known word that `word` is most likely a slip for, or nothing if none is close. */
export function nearest(word: string, known: Iterable<string>): string | undefined {
  const typed = fold(word);
  let best: string | undefined;
  let fewest = Math.min(3, Math.ceil((typed.length - 1) / 3)) + 1;
  for (const candidate of known) {
    const meant = fold(candidate);
    if (Math.abs(meant.length - typed.length) >= fewest) continue;
    let slips = distance(typed, meant);
    // Two swapped letters are two edits, but one slip.
    if (slips === 2 && letters(typed) === letters(meant)) slips = 1;
    if (slips < fewest) [best, fewest] = [candidate, slips];
  }
  return best;
}
