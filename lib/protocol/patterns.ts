// The patterns of a token's scope. A browser loads this, so it imports no schema.

/** Whether a name matches any of the patterns, in which `*` stands for any text. */
export function matchesAny(patterns: string[], name: string): boolean {
  return patterns.some((pattern) => matches(pattern, name));
}

/**
 * Matches one pattern without a regular expression, which takes exponential time over many stars.
 */
function matches(pattern: string, name: string): boolean {
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return name === first;
  let from = first.length;
  for (const part of middle) {
    const at = name.indexOf(part, from);
    if (at < 0) return false;
    from = at + part.length;
  }
  return name.startsWith(first) && name.slice(from).endsWith(last);
}
