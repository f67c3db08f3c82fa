// Stands between a driver and the real API server, so that a test can spoil what passes.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import type { KubernetesCluster } from '../../support/kubernetes.ts';

export interface Call {
  /** Such as `POST pods`, `DELETE pods` or `WATCH nodes`. */
  kind: string;
  query: URLSearchParams;
  at: number;
  status?: number;
  reply: ServerResponse;
  /** From now on the driver hears nothing of the answer. */
  muted?: boolean;
}

export async function lineTo(cluster: KubernetesCluster) {
  const ca = readFileSync(cluster.caFile);
  const server = createServer(async (incoming, reply) => {
    const { method, headers } = incoming;
    const { pathname, searchParams: query, href } = new URL(incoming.url, cluster.url);
    const verb = query.has('watch') ? 'WATCH' : method;
    const kind = `${verb} ${/log$|pods(?!.*log$)|secrets|services|nodes|karpenter/.exec(pathname)}`;
    const call: Call = { kind, query, reply, at: Date.now() };
    line.calls.push(call);
    await line.before(call);
    if (reply.headersSent || reply.destroyed) return;
    const { host, ...passed } = headers;
    const outgoing = request(href, { method, headers: passed, ca, agent: false }, (answer) => {
      call.status = answer.statusCode;
      if (call.muted) return void reply.destroy();
      reply.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on('data', (chunk) => call.muted || reply.write(chunk));
      answer.on('close', () => call.muted || reply.end());
    });
    outgoing.on('error', () => reply.destroy());
    reply.on('close', () => outgoing.destroy());
    incoming.pipe(outgoing);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());

  const { port } = server.address();
  const kubeconfig = join(cluster.dir, `line-${port}`);
  const config = {
    'current-context': 'a',
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a', namespace: 'herdwick-apps' } }],
    clusters: [{ name: 'a', cluster: { server: `http://127.0.0.1:${port}` } }],
    users: [{ name: 'a', user: { token: cluster.sidecarToken } }],
  };
  writeFileSync(kubeconfig, JSON.stringify(config));
  const line = {
    env: { KUBECONFIG: kubeconfig },
    calls: [] as Call[],
    /** May wait, answer the call itself, or mute it. */
    before: (call: Call): unknown => call,
    all: (kind: string) => line.calls.filter((call) => call.kind === kind),
    /** Holds calls of this kind back. Gives a function that lets them go. */
    hold(kind: string) {
      const gate = new EventTarget();
      const opened = once(gate, 'open');
      line.before = (call) => call.kind === kind && opened;
      return () => gate.dispatchEvent(new Event('open'));
    },
  };
  return line;
}
