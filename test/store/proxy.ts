import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { onTestFinished } from 'vitest';

/** Passes every call on, but cuts the connection in place of the reply to the first put. */
export async function startLossyProxy(target: string) {
  let puts = 0;
  const server = createServer((incoming, outgoing) => {
    const { method, headers } = incoming;
    const doomed = String(headers['x-amz-target']).endsWith('.PutItem') && ++puts === 1;
    const onward = request(target, { method, headers, agent: false }, (reply) => {
      if (doomed) reply.resume().on('end', () => incoming.socket.destroy());
      else reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers));
    });
    incoming.pipe(onward);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await once(server, 'close');
  });
  return { endpoint: `http://127.0.0.1:${server.address().port}`, puts: () => puts };
}
