// One attempt of a readiness probe.
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { signalGroup } from '../../../../lib/drivers/local/processes.ts';
import type { Prepared } from './launch.ts';
import type { ContainerSpec } from './pod-spec.ts';
import { spawnSession } from './processes.ts';

const MAX_REDIRECTS = 10;

/** A kubelet keeps this much of a command's output. */
const MAX_OUTPUT_CHARS = 10 * 1024;

/** Why the probe has failed, in a kubelet's words. Nothing if it has passed. */
export async function probeFailure(
  spec: ContainerSpec,
  launch: Prepared,
  podIP: string,
): Promise<string | undefined> {
  const { httpGet, tcpSocket, exec, timeoutSeconds } = spec.readinessProbe!;
  const signal = AbortSignal.timeout(timeoutSeconds * 1000);
  const portOf = (port: number | string): number =>
    Number(spec.ports?.find(({ name }) => name === port)?.containerPort ?? port);
  try {
    if (exec) return await commandFailure(launch, signal);
    if (tcpSocket) {
      const socket = connect(portOf(tcpSocket.port), tcpSocket.host ?? podIP);
      return void (await once(socket, 'connect', { signal }).finally(() => socket.destroy()));
    }
    if (!httpGet) return 'a stand-in node has no such probe';
    const { scheme, host = podIP, port, path, httpHeaders = [] } = httpGet;
    const url = new URL(`${scheme}://${host}:${portOf(port)}/${path.replace(/^\//, '')}`);
    const headers = Object.fromEntries(httpHeaders.map(({ name, value }) => [name, value]));
    return await httpFailure(url, { 'user-agent': 'kube-probe/1.34', ...headers }, signal);
  } catch (error) {
    if (signal.aborted) return 'context deadline exceeded';
    const { code, address, port, message } = error as Error & Record<string, unknown>;
    if (code !== 'ECONNREFUSED') return message;
    return `dial tcp ${address}:${port}: connect: connection refused`;
  }
}

/** A kubelet gives stdout and then stderr, and never the exit code. */
async function commandFailure(launch: Prepared, signal: AbortSignal): Promise<string | undefined> {
  const child = spawnSession({ ...launch, argv: launch.probeArgv }, ['ignore', 'pipe', 'pipe']);
  const output = Promise.all([text(child.stdout!), text(child.stderr!)]);
  const [code] = await once(child, 'close', { signal }).catch((error) => {
    signalGroup(child.pid!, 'SIGKILL');
    throw error;
  });
  return code === 0 ? undefined : (await output).join('').slice(0, MAX_OUTPUT_CHARS);
}

async function httpFailure(
  url: URL,
  headers: Record<string, string>,
  signal: AbortSignal,
): Promise<string | undefined> {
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
    if (!next || next.hostname !== url.hostname) {
      return status >= 200 && status < 400
        ? undefined
        : `HTTP probe failed with statuscode: ${status}`;
    }
    url = next;
  }
  return `stopped after ${MAX_REDIRECTS} redirects`;
}
