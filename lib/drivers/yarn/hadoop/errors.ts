// The ways in which a call to Hadoop fails. Callers choose by the class whether to try again.
/** A server heard us and said no. Asking again will get the same answer. */
export class RemoteError extends Error {
  override readonly name = 'RemoteError';
  /** Java's simple name, such as `InvalidToken`. */
  readonly className: string;

  constructor(
    javaClass: string,
    /** All that the server said, stack trace included. */
    readonly detail: string,
    message = withoutTrace(detail) || javaClass || 'Hadoop refused the call, and gave no reason.',
  ) {
    super(message);
    this.className = javaClass.replace(/^.*[.$]/s, '');
  }
}

/** The server turned down our token or ticket, so no call went out. */
export class LoginRefused extends RemoteError {}

/** There was no answer, or the answer was "not now". Another try may succeed. */
export class Unreachable extends Error {
  override readonly name = 'Unreachable';

  constructor(
    message: string,
    /** False only if the call certainly never reached a server. */
    readonly sent: boolean,
  ) {
    super(message);
  }
}

/** A server has answered a knock, which is all that was wanted of it. */
export class Answered extends Error {}

/** Drops the trace, and the class names that Java puts before the text of a wrapped exception. */
function withoutTrace(text: string): string {
  const [head = ''] = text.split('\n\tat ', 1);
  return head.replace(/^(?:(?:[a-z]\w*\.)+[A-Z][\w$]*: )+/, '').trim();
}
