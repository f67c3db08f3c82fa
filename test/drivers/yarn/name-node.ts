// A mock of WebHDFS on loopback, as the folder of aggregated logs. It counts its calls, and can hang.
import { once } from 'node:events';
import { createServer } from 'node:http';

const NOT_FOUND = JSON.stringify({
  RemoteException: { javaClassName: 'java.io.FileNotFoundException', message: 'No such folder' },
});

export async function startNameNode() {
  let held: (() => void)[] | undefined;
  const server = createServer((_, response) => {
    mock.calls++;
    const answer = () =>
      void response.writeHead(404, { 'content-type': 'application/json' }).end(NOT_FOUND);
    if (held) held.push(answer);
    else answer();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const mock = {
    calls: 0,
    settings: {
      'yarn.nodemanager.remote-app-log-dir': `webhdfs://127.0.0.1:${server.address().port}/logs`,
    },
    /** It answers nothing until the returned function is called. */
    hang() {
      held = [];
      return () => {
        held?.forEach((answer) => answer());
        held = undefined;
      };
    },
    close: () => void server.close().closeAllConnections(),
  };
  return mock;
}
