import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/**
 * A loopback proxy between the functions and the store. Its modes: `up`; `down`, which resets every
 * connection; `hanging`, which passes nothing; and `one-way`, which loses only the replies.
 */
export async function startLine(target) {
  const sockets = new Set();
  let mode = 'up';
  const server = createServer({ noDelay: true }, (near) => {
    if (mode === 'down') return near.resetAndDestroy();
    const far = connect({ host: '127.0.0.1', port: Number(new URL(target).port), noDelay: true });
    for (const [socket, other, passing] of [
      [near, far, ['up', 'one-way']],
      [far, near, ['up']],
    ]) {
      sockets.add(socket);
      socket.on('data', (data) => passing.includes(mode) && other.write(data));
      socket.on('error', () => other.destroy());
      socket.on('close', () => {
        sockets.delete(socket);
        other.end();
      });
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const set = (next) => {
    // A connection that has lost bytes is of no further use.
    if (next === 'down' || mode !== 'up') for (const socket of sockets) socket.destroy();
    mode = next;
  };
  const close = () => {
    set('down');
    return once(server.close(), 'close');
  };
  return { endpoint: `http://127.0.0.1:${server.address().port}`, set, close };
}
