// Problems: the expected failures of a call, as they are thrown and as they travel over HTTP.
import { z } from 'zod';
import { FinalState } from './rm.ts';

/** Every expected failure, with its HTTP status and its fixed title. */
const PROBLEMS = {
  'malformed-json': [400, 'The body is not JSON'],
  'bad-request': [400, 'The request is not valid'],
  unauthorized: [401, 'The token or signature is missing or wrong'],
  forbidden: [403, 'The token or secret is not good for this'],
  'not-found': [404, 'Not found'],
  'wrong-state': [409, "The app's state does not allow this"],
  'wrong-run': [409, "That is not the app's current run"],
  'stale-epoch': [409, 'A newer sidecar has taken over'],
  'spec-changed': [412, 'The spec has changed'],
  'too-large': [413, 'The body is too large'],
  'invalid-spec': [422, 'The spec is not valid'],
  'invalid-change': [422, 'The change cannot be made'],
  'key-reused': [422, 'The idempotency key belongs to another request'],
  internal: [500, 'Internal error'],
  unavailable: [503, 'The store is unavailable'],
  'no-sidecar': [503, 'No sidecar can serve the worker just now'],
  'no-answer': [504, 'The sidecar did not answer'],
} as const;

/** The name of an expected failure, which ends its `type` on the wire. */
export type ProblemKind = keyof typeof PROBLEMS;

const TYPE_PREFIX = 'urn:herdwick:problem:';

const FieldError = z.object({ pointer: z.string(), detail: z.string() });
export type FieldError = z.infer<typeof FieldError>;

/** The body of an error reply, as RFC 9457 defines it. */
export const ProblemBody = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  detail: z.string(),
  instance: z.string().optional(),
  errors: z.array(FieldError).optional(),
  finish: FinalState.optional().describe(
    'With `wrong-run`, for an RM: finish the run in this state',
  ),
});
export type ProblemBody = z.infer<typeof ProblemBody>;

/** An expected failure. Any other error that reaches a route is a bug. */
export class Problem extends Error {
  readonly finish?: FinalState;

  constructor(
    readonly kind: ProblemKind,
    detail: string,
    readonly errors?: FieldError[],
    options?: ErrorOptions & { finish?: FinalState },
  ) {
    super(detail, options);
    this.finish = options?.finish;
  }

  toJSON(): ProblemBody {
    const [status, title] = PROBLEMS[this.kind];
    const type = TYPE_PREFIX + this.kind;
    return { type, title, status, detail: this.message, errors: this.errors, finish: this.finish };
  }

  /** The problem in a reply's body, or nothing if something else answered, such as a proxy. */
  static from(body: unknown): Problem | undefined {
    const { data } = ProblemBody.safeParse(body);
    const kind = data?.type.startsWith(TYPE_PREFIX) && data.type.slice(TYPE_PREFIX.length);
    if (!data || !kind || !Object.hasOwn(PROBLEMS, kind)) return undefined;
    return new Problem(kind as ProblemKind, data.detail, data.errors, { finish: data.finish });
  }
}

/** Writes a path as a JSON Pointer (RFC 6901), such as `/roles/web/command`. */
export function jsonPointer(path: readonly PropertyKey[]): string {
  return path.map((key) => `/${String(key).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}

/** Turns an issue of a schema or of a spec into an entry of a problem's `errors`. */
export function fieldError(issue: { path: readonly PropertyKey[]; message: string }): FieldError {
  return { pointer: jsonPointer(issue.path), detail: issue.message };
}

/** Whether an error is a `Problem` of one of these kinds. */
export function isProblem(error: unknown, ...kinds: ProblemKind[]): boolean {
  return error instanceof Problem && kinds.includes(error.kind);
}
