// Finds the active one among several RMs. Only that one answers, and nothing says which it is.
import { Unreachable } from './errors.ts';

/**
 * Asks each server in turn until one answers, if only to refuse. It turns `servers` round so that
 * this one is asked first next time. If none answers, it throws an `Unreachable` that names each.
 */
export async function askEach<Server, T>(
  servers: Server[],
  ask: (server: Server) => Promise<T>,
): Promise<T> {
  const failures: Unreachable[] = [];
  for (const server of [...servers]) {
    const putFirst = (): void => void servers.push(...servers.splice(0, servers.indexOf(server)));
    try {
      const answer = await ask(server);
      putFirst();
      return answer;
    } catch (error) {
      if (!(error instanceof Unreachable)) {
        putFirst();
        throw error;
      }
      failures.push(error);
    }
  }
  // Sorted, so that the words stay the same whichever server was tried first.
  const messages = [...new Set(failures.map(({ message }) => message))].sort();
  const sent = failures.some((failure) => failure.sent);
  throw new Unreachable(messages.join(' '), sent);
}
