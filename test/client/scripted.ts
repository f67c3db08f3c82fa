import { Client } from '../../lib/client/client.ts';
import type { ClientOptions } from '../../lib/client/transport.ts';
import { Problem, type ProblemKind } from '../../lib/protocol/problem.ts';

export const TOKEN = 'tok_4f9a1c';

/** A response, an error for `fetch` to throw, or a body to send as JSON. */
type Answer = object;
export type Script = Answer[] | ((request: Request) => Answer | Promise<Answer>);

/** A client whose server answers from a script. */
export function scripted(
  script: Script,
  options: Partial<ClientOptions> = {},
): { client: Client; requests: Request[] } {
  const requests: Request[] = [];
  const fetch = async (request: Request): Promise<Response> => {
    requests.push(request);
    const answer = Array.isArray(script) ? script[requests.length - 1] : await script(request);
    if (answer instanceof Error) throw answer;
    if (answer === undefined) return problem('internal', `Unexpected call: ${request.url}`);
    return answer instanceof Response ? answer : Response.json(answer);
  };
  const client = new Client({ url: 'http://127.0.0.1', token: TOKEN, fetch, ...options });
  return { client, requests };
}

export function problem(kind: ProblemKind, detail: string = kind): Response {
  const body = new Problem(kind, detail).toJSON();
  return Response.json(body, { status: body.status });
}

const socketError = (code: string): Error =>
  new TypeError('fetch failed', { cause: Object.assign(new Error(code), { code }) });

export const lostReply = (): Error => socketError('ECONNRESET');
export const refused = (): Error => socketError('ECONNREFUSED');
