// The built commands and sidecar, with functions behind TLS and a proxy that wants a login.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer as createTlsServer } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { Authority } from '../clusters/authority.ts';
import { describeWith } from '../support/prerequisite.ts';
import { SPEC } from './move.ts';
import { box, json, living, specFile } from './workers.ts';

async function portOf(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

const joinTo = (socket, port) => pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});

/** Nothing listens where HERDWICK_URL says, so only the proxy can reach the functions. */
async function behindProxy() {
  const { url } = await box.serve(['--driver', 'none']);
  const authority = new Authority('openssl', join(box.dir, 'ca'));
  const { certFile, keyFile } = authority.server('127.0.0.2');
  const keys = { cert: readFileSync(certFile), key: readFileSync(keyFile) };
  const tls = await portOf(createTlsServer(keys, (socket) => joinTo(socket, new URL(url).port)));
  const proxy = createServer().on('connect', ({ headers }, socket) => {
    socket.on('error', () => {});
    if (headers['proxy-authorization'] !== `Basic ${btoa('me:s@cret')}`) {
      return socket.end('HTTP/1.1 407 Login\r\ncontent-length: 0\r\n\r\n');
    }
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    joinTo(socket, tls);
  });
  const at = `127.0.0.1:${await portOf(proxy)}`;
  Object.assign(box.env, {
    HERDWICK_URL: `https://127.0.0.2:${tls}`,
    HTTPS_PROXY: `http://me:s%40cret@${at}`,
    NODE_EXTRA_CA_CERTS: authority.root.certFile,
  });
  return { at, plain: url, unused: `127.0.0.2:${tls}` };
}

describeWith([{ name: 'openssl', probe: ['openssl', 'version'] }], 'HTTPS_PROXY', () => {
  test('carries the sidecar and the commands, but for NO_PROXY, and its faults are named', async () => {
    const { at, plain, unused } = await behindProxy();
    box.start(['sidecar']);
    await json('apply', specFile(SPEC), '--wait');
    await expect.poll(() => living().length).toBe(2);
    expect(readFileSync(`/proc/${living()[0].pid}/environ`, 'utf8')).not.toContain('cret');

    const cases = [
      ['doctor', {}, 0, /Herdwick answers at https/],
      ['list', { NO_PROXY: 'example.com,127.0.0.2' }, 5, /nothing is listening there/],
      ['doctor', { HTTPS_PROXY: `me:wrong-cret@${at}` }, 1, /HTTP\s+407.*Correct HTTPS_PROXY/s],
      ['list', { https_proxy: `http://me:cret@${unused}` }, 5, /the proxy at .* cannot be reached/],
      ['list', { HTTPS_PROXY: 'ftp://me:cret@host' }, 2, /HTTPS_PROXY must look like/],
      ['doctor', { HTTPS_PROXY: `me:s%xcret@${at}` }, 1, /failed +url .*HTTPS_PROXY must look/s],
      ['list', { HERDWICK_URL: plain, HTTP_PROXY: `http://${unused}` }, 0, /app/],
    ];
    for (const [command, env, code, words] of cases) {
      const ended = await box.start([command], env).ended;
      const output = ended.stdout + ended.stderr;
      expect([ended.code, output]).toEqual([code, expect.stringMatching(words)]);
      expect(output).not.toContain('cret');
    }
  });
});
