// Reads a holder's sealed token from the holder's own port, for when its NM's web port is closed to
// us.
import { once } from 'node:events';
import { connect } from 'node:tls';
import type { Clock } from '../../../base/clock.ts';
import { SERVED_FILE, SERVED_PSK } from './script.ts';

const DEADLINE_MS = 5000;

/** The most that is read, since some other program may have the port. A holder says far less. */
const MAX_LENGTH = 4096;

/** Returns what the holder at that address serves, for `tokenIn`. */
export async function wordsAt(
  clock: Clock,
  host: string,
  port: number,
  closed: AbortSignal,
): Promise<string> {
  const psk = Buffer.from(SERVED_PSK, 'hex');
  const socket = connect({
    host,
    port,
    minVersion: 'TLSv1.3',
    // TLS 1.3 ties such a key to SHA-256, and the identity is the one that `s_server` expects.
    ciphers: 'TLS_AES_128_GCM_SHA256',
    pskCallback: () => ({ psk, identity: 'Client_identity' }),
    // There is no certificate. Another speaker could only give a token that the RM refuses.
    checkServerIdentity: () => undefined,
  });
  const cancelDeadline = clock.after(DEADLINE_MS, () =>
    socket.destroy(new Error('it did not answer')),
  );
  try {
    let words = '';
    socket.setEncoding('utf8').write(`GET /${SERVED_FILE} HTTP/1.0\r\n\r\n`);
    socket.on('data', (text: string) => (words += text).length > MAX_LENGTH && socket.destroy());
    await once(socket, 'close', { signal: closed });
    return words;
  } finally {
    cancelDeadline();
    socket.destroy();
  }
}
