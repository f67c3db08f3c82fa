// One attempt of a readiness probe.
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { signalGroup } from '../../../../lib/drivers/local/processes.ts';
import type { Prepared } from './launch.ts';
import type { ContainerSpec } from './pod-spec.ts';
import { spawnSession } from './processes.ts';

const MAX_REDIRECTS = 10;

export async function passesProbe(
  spec: ContainerSpec,
  launch: Prepared,
  podIP: string,
): Promise<boolean> {
  const { httpGet, tcpSocket, exec, timeoutSeconds } = spec.readinessProbe!;
  const signal = AbortSignal.timeout(timeoutSeconds * 1000);
  const portOf = (port: number | string): number =>
    Number(spec.ports?.find(({ name }) => name === port)?.containerPort ?? port);
  try {
    if (exec) return await exitsWell(launch, signal);
    if (tcpSocket) {
      const socket = connect(portOf(tcpSocket.port), tcpSocket.host ?? podIP);
      return Boolean(await once(socket, 'connect', { signal }).finally(() => socket.destroy()));
    }
    if (!httpGet) return false;
    const { scheme, host = podIP, port, path, httpHeaders = [] } = httpGet;
    const url = new URL(`${scheme}://${host}:${portOf(port)}/${path.replace(/^\//, '')}`);
    const headers = Object.fromEntries(httpHeaders.map(({ name, value }) => [name, value]));
    return await answersWell(url, { 'user-agent': 'kube-probe/1.34', ...headers }, signal);
  } catch {
    return false;
  }
}

async function exitsWell(launch: Prepared, signal: AbortSignal): Promise<boolean> {
  const child = spawnSession({ ...launch, argv: launch.probeArgv }, 'ignore');
  const [code] = await once(child, 'exit', { signal }).catch(() => [
    void signalGroup(child.pid!, 'SIGKILL'),
  ]);
  return code === 0;
}

async function answersWell(
  url: URL,
  headers: Record<string, string>,
  signal: AbortSignal,
): Promise<boolean> {
  for (let hops = 0; hops < MAX_REDIRECTS; hops++) {
    // A kubelet checks no certificate here.
    const options = { headers, signal, agent: false, rejectUnauthorized: false };
    const reply = await new Promise<IncomingMessage>((resolve, reject) =>
      (url.protocol === 'https:' ? https : http).get(url, options, resolve).on('error', reject),
    );
    reply.destroy();
    const status = reply.statusCode!;
    const { location } = reply.headers;
    const next = location && [301, 302, 303, 307, 308].includes(status) && new URL(location, url);
    // A redirect to another host is not followed, and passes.
    if (!next || next.hostname !== url.hostname) return status >= 200 && status < 400;
    url = next;
  }
  return false;
}
