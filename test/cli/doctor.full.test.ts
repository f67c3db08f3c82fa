// The real bin, against each fault that it names.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { describe, expect, onTestFinished, test } from 'vitest';
import { noteRm } from '../../lib/store/sidecars/liveness.ts';
import { runTicks } from '../../lib/store/wake-ups/wake-ups.ts';
import { box } from '../bin/workers.ts';
import { Authority } from '../clusters/authority.ts';
import { PASSWORD } from '../functions/api.ts';
import { startLine } from '../functions/line.ts';
import { appOn } from '../functions/scrape.ts';
import { onDynalite } from '../store/backends.ts';
import { MINUTE } from '../store/clock.ts';
import { create, end } from '../store/steps.ts';
import { worlds } from '../store/world.ts';
import { awsEnv } from '../support/dynamo.ts';
import { describeWith } from '../support/prerequisite.ts';
import { expectFault, faults, listening } from './doctor.ts';

const newWorld = worlds(onDynalite);

/** Sound functions with one app. Their clock is set to ours, and then moves only when told to. */
async function site({ through = (request, fetch) => fetch(request), skewMs = 0 } = {}) {
  const world = newWorld();
  world.clock.advance(Date.now() + skewMs - world.clock.now());
  const store = world.store();
  await create(store);
  await Promise.all([noteRm(store, 'default'), runTicks(store)]);
  const { fetch } = appOn(store);
  const options = { overrideGlobalObjects: false };
  const handler = getRequestListener((request) => through(request, fetch), options);
  box.env.HERDWICK_URL = await listening(handler);
  return { world, store, handler };
}

describe('what is at the URL', () => {
  const json = { 'content-type': 'application/json' };
  test.each([
    [200, { 'content-type': 'text/html' }, /HTTP 200\) is not Herdwick.*Correct the host/],
    [200, json, /HTTP 200\) is not Herdwick/],
    [204, {}, /HTTP 204\) is not Herdwick/],
    [302, { location: `/login?key=${PASSWORD}` }, /redirects to http:.*\/login, .*final address/],
    [403, json, /A proxy wants a login/],
    [502, {}, /A proxy or the platform cannot get an answer/],
  ])('a stranger that answers %i %j gets no token', async (status, headers, words) => {
    const offered = [];
    const HERDWICK_URL = await listening((request, response) => {
      offered.push(request.headers.authorization);
      response.writeHead(status, headers).end('{"ok":true}');
    });
    await expectFault(words, { HERDWICK_URL });
    expect(offered).toEqual([undefined]);
  });

  test.each([
    ['never answers', () => {}],
    ['never finishes', (_, response) => response.writeHead(200, json).write('{')],
  ])('one that %s is given up on', async (_, handler) => {
    const env = { HERDWICK_URL: await listening(handler) };
    await expectFault(/^failed url: .*took over 1s.*firewall/, env, '--timeout', '1s');
  });

  test('a URL that is malformed, has a password or has a path too many', async () => {
    await site();
    const url = box.env.HERDWICK_URL;
    for (const HERDWICK_URL of ['nonsense', url.replace('//', `//me:${PASSWORD}@`)]) {
      await expectFault(/^failed url: .*must look like/, { HERDWICK_URL });
    }
    await expectFault(/^failed url: .*Take the path off/, { HERDWICK_URL: `${url}/v1` });
  });

  test('a proxy that drops the token', async () => {
    await site({ through: (request, fetch) => fetch(new Request(request.url)) });
    await expectFault(/^failed token: .*pass on the Authorization header/);
  });

  test('a server of another version', async () => {
    const through = async (request, fetch) => {
      const text = await (await fetch(request)).text();
      return Response.json(JSON.parse(text.replace(/"version":"[^"]+"/, '"version":"99.0.0"')));
    };
    await site({ through });
    await expectFault(/^warning version: The server is 99.0.0.*Upgrade/);
  });
});

describeWith([{ name: 'openssl', probe: ['openssl', 'version'] }], 'TLS', () => {
  test('each mistake has its own fix', async () => {
    const { handler } = await site();
    const authority = new Authority('openssl', join(box.dir, 'ca'));
    const secure = (address) => {
      const { certFile, keyFile } = authority.server(address);
      const server = createServer({ cert: readFileSync(certFile), key: readFileSync(keyFile) });
      return listening(handler, server, 'https');
    };
    const HERDWICK_URL = await secure('127.0.0.1');
    const trusting = { HERDWICK_URL, NODE_EXTRA_CA_CERTS: authority.root.certFile };
    await expectFault(/Set NODE_EXTRA_CA_CERTS/, { HERDWICK_URL });
    expect((await faults(trusting)).join()).not.toContain('failed');
    const misnamed = { ...trusting, HERDWICK_URL: await secure('127.0.0.2') };
    await expectFault(/name that the certificate covers/, misnamed);
    await expectFault(/needs https:/, { HERDWICK_URL: HERDWICK_URL.replace('https', 'http') });
    const plain = box.env.HERDWICK_URL.replace('http', 'https');
    await expectFault(/speaks plain HTTP/, { HERDWICK_URL: plain });
  });
});

describe('the store', () => {
  test('is down, or hangs', async () => {
    const line = await startLine(newWorld().endpoint);
    onTestFinished(line.close);
    await box.serve(['--driver', 'none'], { ...awsEnv(line.endpoint), HERDWICK_TABLE: 'doctor' });
    await expect.poll(faults).toEqual([expect.stringMatching(/^warning sidecar: None that/)]);
    for (const mode of ['down', 'hanging']) {
      line.set(mode);
      await expectFault(/^failed store: The store failed.*Check that the store is up/);
    }
  });

  // No local DynamoDB checks permissions, so these are AWS's refusals on the wire.
  test.each([
    ['ResourceNotFoundException', 'AccessDeniedException', /HERDWICK_TABLE/],
    ['AccessDeniedException', 'AccessDeniedException', /IAM policy/],
    ['UnrecognizedClientException', 'UnrecognizedClientException', /valid AWS credentials/],
  ])('answers %s', async (toReads, toCreation, words) => {
    const endpoint = await listening((request, response) => {
      const type = request.headers['x-amz-target'].endsWith('CreateTable') ? toCreation : toReads;
      response.writeHead(400, { 'content-type': 'application/x-amz-json-1.0' });
      response.end(JSON.stringify({ __type: `com.amazonaws.dynamodb.v20120810#${type}` }));
    });
    await box.serve(['--driver', 'none'], { ...awsEnv(endpoint), HERDWICK_TABLE: 'doctor' });
    await expectFault(new RegExp(`^failed store: .*Fix: .*${words.source}`));
  });

  test('has an app, or everything, in another format', async () => {
    const { world } = await site();
    await create(world.store(), 'later');
    await world.reformat('log#later');
    await expectFault(/^failed store: It answers, but cannot give later\./);
    expect(world.reported.splice(0)).toHaveLength(1);
    await world.reformat('');
    await expectFault(/^failed store: .*item in format \d+.*Upgrade Herdwick/);
  });
});

test('a sidecar and ticks that have stopped, and a cluster that no longer needs one', async () => {
  const { world, store } = await site({ skewMs: -6 * MINUTE });
  world.clock.advance(6 * MINUTE);
  expect(await faults()).toEqual([
    expect.stringMatching(/^failed sidecar: .*last heard 6m00s ago.*--cluster default` again/),
    expect.stringMatching(/^failed ticks: They last ran 6m00s ago.*cron trigger/),
  ]);
  await Promise.all([end(store, 'shop'), runTicks(store)]);
  await expectFault(/^warning sidecar: .*no app needs one/);
});

test.each([
  [-6, /^failed clock: This machine is 6m.* ahead of .*refuse the signatures.*NTP/],
  [3, /^warning clock: This machine is 2m.* behind/],
])("a server's clock that is %i minutes off raises no other alarm", async (minutes, words) => {
  await site({ skewMs: minutes * MINUTE });
  await expectFault(words);
});
