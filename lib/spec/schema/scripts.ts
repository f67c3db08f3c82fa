// Detects a script that an editor on Windows has broken. Its container would only say "not found".

const BYTE_ORDER_MARK = '\ufeff';

const FOR_A_SHELL = /^#!.*\b(ba|da|k|z)?sh\b/;

/**
 * Returns why a script would not run, if it has CRLF line endings or a byte order mark. Python and
 * Node read such a file well, so theirs is at fault only if it is to run by itself.
 */
export function scriptFault(name: string, text: string, executable: boolean): string | undefined {
  const marked = text.startsWith(BYTE_ORDER_MARK);
  const [firstLine = ''] = text.slice(marked ? 1 : 0).split('\n', 1);
  const forShell = name.endsWith('.sh') || FOR_A_SHELL.test(firstLine);
  if (!forShell && !(executable && firstLine.startsWith('#!'))) return undefined;
  const otherwise = forShell ? '' : ', or set "executable: false"';
  if (firstLine.endsWith('\r')) {
    return `has Windows line endings (CRLF), which break a script. Save it with LF${otherwise}.`;
  }
  if (!marked) return undefined;
  return `starts with a byte order mark, which breaks a script. Save it without one${otherwise}.`;
}
