// The phrases that messages about a spec share: quoted values, and hints at what was meant.
import { nearest } from './nearest.ts';

const MAX_QUOTED_LENGTH = 80;
const MAX_LISTED = 20;

/** A user's value as a message shows it: short, and on one line. */
export function quote(value: unknown): string {
  if (value === null) return 'empty';
  if (Array.isArray(value)) return 'a list';
  if (typeof value === 'object' && value !== null) return 'a map';
  if (typeof value !== 'string') return String(value);
  const cut = value.length > MAX_QUOTED_LENGTH ? `${value.slice(0, MAX_QUOTED_LENGTH)}...` : value;
  return JSON.stringify(cut);
}

/** The sentence that follows "unknown ...": the likely word if there is one, or else the choices. */
export function suggest(word: string, choices: readonly string[]): string {
  // Choices may be a user's own names, not yet checked, and one file can ask for thousands of hints.
  const known = choices.map((choice) => choice.slice(0, MAX_QUOTED_LENGTH));
  const likely = nearest(word, known);
  if (likely !== undefined) return `Did you mean ${quote(likely)}?`;
  const more = known.length > MAX_LISTED ? ', ...' : '';
  return `Use one of: ${known.slice(0, MAX_LISTED).join(', ')}${more}.`;
}

/** Says that another system's setting has no counterpart here, and names the likely one if any. */
export function noSuchSetting(key: string, known: string[]): string {
  const likely = nearest(key, known);
  return `Herdwick has no such setting. ${likely ? `Did you mean "${likely}"?` : 'Remove it.'}`;
}
