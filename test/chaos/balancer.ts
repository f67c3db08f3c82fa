// Stands before the function servers, so that any call may meet either.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';

/** Only a refused connection is tried elsewhere. A call to a paused server waits, and lands late. */
export async function startBalancer(hosts: string[], port: number) {
  let turn = 0;
  const server = createServer({ keepAliveTimeout: 0 }, (call, reply) => {
    const pass = (body: Buffer, [host, ...others]: string[]) => {
      const { method, url: path, headers } = call;
      const onward = request({ host, port, method, path, headers, agent: false }, (answer) =>
        pipeline(answer, reply.writeHead(answer.statusCode, answer.headers), () => {}),
      );
      onward.on('error', ({ code }) => {
        if (code === 'ECONNREFUSED' && others.length > 0) pass(body, others);
        else if (reply.headersSent) reply.destroy();
        else reply.writeHead(502).end();
      });
      onward.end(body);
    };
    const order = turn++ % 2 ? hosts : hosts.toReversed();
    buffer(call).then(
      (body) => pass(body, order),
      () => reply.destroy(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}
