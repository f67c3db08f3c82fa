// Locks are sockets in Linux's abstract namespace. The kernel frees one however its holder ends,
// so none is ever stale.
import { createHash } from 'node:crypto';
import { createServer } from 'node:net';

export type Unlock = () => void;

/** Nothing if it is held, by this process or another. */
export function tryLock(name: string): Promise<Unlock | undefined> {
  if (process.platform !== 'linux') throw new Error('Test clusters run on Linux only.');
  const server = createServer((socket) => socket.destroy()).unref();
  return new Promise((resolve, reject) => {
    server.once('error', (error: NodeJS.ErrnoException) =>
      error.code === 'EADDRINUSE' ? resolve(undefined) : reject(error),
    );
    const address = `\0herdwick-${createHash('sha256').update(name).digest('hex')}`;
    server.listen(address, () => resolve(() => void server.close()));
  });
}
