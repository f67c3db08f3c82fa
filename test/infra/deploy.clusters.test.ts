// What would be deployed, on a table that keeps to the template's policy.
import { DeleteTableCommand, ScanCommand } from '@aws-sdk/client-dynamodb';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Client } from '../../lib/client/client.ts';
import { box, launches, living, livingNames, SIGN_IN } from '../bin/workers.ts';
import { startGuardedTable, TABLE } from '../support/aws.ts';
import { SECRET, TOKEN } from '../support/bin.ts';
import { awsEnv } from '../support/dynamo.ts';
import { SESSION_TOKEN, startLambda, urlEvent } from '../support/lambda.ts';
import { startWorkerd } from '../support/workerd.ts';
import { argumentsOf } from './units.ts';

const SECRETS = { HERDWICK_TOKEN: TOKEN, HERDWICK_WEBHOOK_SECRET: SECRET };
const ADMIN = { authorization: `Bearer ${TOKEN}` };

const PLATFORMS = {
  Workers: (aws) => startWorkerd({ ...aws, ...SECRETS }),
  Lambda: (aws) => startLambda(aws, SECRETS),
};

describe.each(Object.keys(PLATFORMS))('built for %s', (platform) => {
  let table, functions, client;
  beforeAll(async () => {
    table = await startGuardedTable();
    functions = await PLATFORMS[platform](awsEnv(table.endpoint));
    client = new Client({ url: functions.url, token: TOKEN });
  });
  afterAll(async () => {
    await functions?.close();
    await table?.close();
  });

  const roles = { web: { command: `${SIGN_IN}; echo "grüß $$"; exec sleep 600`, instances: 2 } };

  it('the schedule fires the timers of a cluster that has no sidecar', async () => {
    await client.apply({ name: 'late', cluster: 'none', startTimeout: '200ms', roles });
    const due = Date.now() + 200;
    await expect.poll(Date.now).toBeGreaterThan(due);
    expect((await client.status('late')).state).toBe('pending');
    await functions.runScheduled();
    expect((await client.status('late')).state).toBe('failed');
  });

  it('the dashboard is in the bundle', async () => {
    const page = await (await fetch(functions.url)).text();
    const script = await fetch(new URL(/<script[^>]* src="([^"]+)"/.exec(page)[1], functions.url));
    expect(script.headers.get('content-type')).toContain('javascript');
    expect(await script.text()).toContain('Bearer');
  });

  it("the systemd unit's sidecar runs processes, which outlive its restart", async () => {
    const env = { HERDWICK_URL: functions.url, HERDWICK_WEBHOOK_SECRET: SECRET };
    const startSidecar = () => box.start(argumentsOf('sidecar', box.dir), env);
    const sidecar = startSidecar();
    await client.apply({ name: 'app', roles });
    await expect.poll(livingNames).toEqual(['web-0', 'web-1']);
    const [doomed, spared] = living();
    const logs = await box.start(['logs', 'app', spared.instance], { ...env, ...SECRETS }).ended;
    expect(logs.stdout).toBe(`grüß ${spared.pid}\n`);

    sidecar.child.kill('SIGTERM');
    expect((await sidecar.ended).code).toBe(0);
    process.kill(doomed.pid, 'SIGKILL');
    startSidecar();
    await expect.poll(living).toMatchObject([spared, { instance: doomed.instance, attempt: 2 }]);

    await client.stop('app');
    await expect.poll(async () => (await client.status('app')).state).toBe('stopped');
    expect([living(), launches().length]).toEqual([[], 3]);
    expect(table.calls.filter(({ allowed }) => !allowed)).toEqual([]);
    for (const secret of [TOKEN, SECRET]) expect(functions.output()).not.toContain(secret);
  });

  if (platform === 'Lambda') {
    const items = async () => (await table.admin.send(new ScanCommand({ TableName: TABLE }))).Items;
    const timers = async () => (await items()).filter(({ sk }) => /^\d+#brief#/.test(sk.S));

    it("calls are made with the role's session token", async () => {
      await client.list();
      expect(table.calls.at(-1).sessionToken).toBe(SESSION_TOKEN);
    });

    it.each(['application/json', 'application/octet-stream'])(
      'a signature holds over a body of %s, byte for byte',
      async (type) => {
        const [body, now] = ['{ "cluster":\r\n"none", "note": "é\u2028😀" }\n', new Date()];
        const headers = {
          'content-type': type,
          'webhook-id': 'id',
          'webhook-timestamp': String(Math.floor(now / 1000)),
          'webhook-signature': new Webhook(SECRET).sign('id', now, body),
        };
        const post = (text) =>
          functions.invoke(urlEvent('POST', '/v1/rm/epoch', headers, Buffer.from(text)));
        expect(await post(body)).toMatchObject({ statusCode: 200 });
        expect(await post(body.trim())).toMatchObject({ statusCode: 401 });
      },
    );

    it('deferred work is done before the freeze', async () => {
      await client.apply({ name: 'brief', cluster: 'none', lifetime: '2h', roles });
      const [first] = await timers();
      // The earlier timer takes a new marker, and the old one's deletion is deferred.
      await client.apply({ name: 'brief', cluster: 'none', lifetime: '1h', roles });
      expect(await timers()).toHaveLength(1);
      expect(await timers()).not.toContainEqual(first);
    });

    it('deferred work that hangs does not cost a reply when time is short', async () => {
      const before = functions.output().length;
      table.stalled.add('dynamodb:DeleteItem');
      const spec = Buffer.from(
        JSON.stringify({ name: 'brief', cluster: 'none', lifetime: '30m', roles }),
      );
      const reply = await functions.invoke(urlEvent('PUT', '/v1/apps/brief', ADMIN, spec), 0);
      table.stalled.clear();
      expect(reply.statusCode).toBe(200);
      expect(await timers()).toHaveLength(2);
      expect(functions.output().slice(before)).not.toContain('did not answer in time');
    });

    it('a table that has gone is an outage, and is not made anew', async () => {
      await table.admin.send(new DeleteTableCommand({ TableName: TABLE }));
      const list = () => functions.invoke(urlEvent('GET', '/v1/apps', ADMIN));
      await expect.poll(async () => (await list()).body).toContain(`there is no table ${TABLE}`);
      expect((await list()).statusCode).toBe(503);
    });
  }
});
