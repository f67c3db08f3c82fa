// Finds out whether a port that takes only tokens is within reach, with no token. The knock asks which
// logins the server offers and hangs up on the answer, so the server has no refusal to log.
import type { Channel } from './channel.ts';
import { Answered, RemoteError } from './errors.ts';
import type { Exchange } from './handshake.ts';

/**
 * Makes the login of a channel that is only for knocking. It gives up at the server's first answer.
 */
export const knocking = (): Exchange => ({
  step() {
    throw new Answered();
  },
});

/** Rejects with `Unreachable` if none of the channel's servers answers. The call is never sent. */
export async function knock(channel: Channel): Promise<void> {
  await channel
    .call('getNewApplication', {}, () => {})
    .catch((error: unknown) => {
      if (!(error instanceof Answered || error instanceof RemoteError)) throw error;
    });
}
