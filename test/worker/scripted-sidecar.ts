// The sidecar's routes for workers, with the faults that a real one cannot be asked for.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Problem } from '../../lib/protocol/problem.ts';

export async function startSidecar(messages = []) {
  const held = new Set();
  const sidecar = {
    calls: [],
    reports: [],
    answers: new Map(),
    /** Gives a kind of problem, `hang` or `cut` for a call, or nothing to serve it. */
    fault: () => undefined,
    send(id, name, options = {}, deadline = Date.now() + 600_000) {
      messages.push({ id, name, options, deadline });
      for (const release of held) release();
    },
  };

  const server = createServer(async (request, response) => {
    const body = await text(request);
    const { pathname: path } = new URL(request.url, 'http://sidecar');
    const call = { path, token: request.headers.authorization };
    sidecar.calls.push(call);
    const fault = sidecar.fault(call);
    if (fault === 'hang') return;
    if (fault === 'cut') return response.destroy();
    if (fault) {
      const problem = new Problem(fault, `It is ${fault}.`).toJSON();
      return response.writeHead(problem.status).end(JSON.stringify(problem));
    }
    if (path === '/v1/messages') {
      const release = () => {
        const open = messages.filter(({ id }) => !sidecar.answers.has(id));
        if (open.length > 0 && held.delete(release))
          response.end(JSON.stringify({ messages: open }));
      };
      held.add(release);
      return release();
    }
    if (path.startsWith('/v1/secrets/')) return response.end(`value at ${path}`);
    if (path === '/v1/progress') sidecar.reports.push(JSON.parse(body));
    else sidecar.answers.set(decodeURIComponent(path.split('/')[3]), JSON.parse(body));
    response.writeHead(204).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(sidecar, {
    url: `http://127.0.0.1:${server.address().port}`,
    async close() {
      server.closeAllConnections();
      await once(server.close(), 'close');
    },
  });
}
