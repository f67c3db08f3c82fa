// The built `herdwick` on PostgreSQL.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { resize, SPEC } from '../../../bin/move.ts';
import { box, living } from '../../../bin/workers.ts';
import { PASSWORD, POSTGRES } from '../../../support/postgres.ts';
import { describeWith } from '../../../support/prerequisite.ts';
import { ownPair } from '../postgres-pair.ts';

async function storeFinding() {
  // A server that is not there must not hide what the other says of the store.
  const HERDWICK_URL = `http://127.0.0.1:1,${box.env.HERDWICK_URL}`;
  const { stdout } = await box.start(['doctor', '--json'], { HERDWICK_URL }).ended;
  return JSON.parse(stdout).checks.find(({ check }) => check === 'store');
}

describeWith([POSTGRES], 'serve on PostgreSQL', () => {
  test('goes on through a failover, which doctor follows, and shows the password nowhere', async () => {
    const { primary, standby, url } = await ownPair();
    const server = await box.serve([], { HERDWICK_STORE: url, HERDWICK_LOG_LEVEL: 'debug' });
    await server.client.apply(SPEC);
    await resize(server, 2);
    const [processes, findings] = [living(), [await storeFinding()]];
    const headers = { authorization: `Bearer ${box.env.HERDWICK_TOKEN}` };
    const identity = async () =>
      (await (await fetch(`${server.url}/v1/health`, { headers })).json()).storeIdentity;
    const before = await identity();
    await primary.kill();
    findings.push(await storeFinding());
    await standby.promote();
    await resize(server, 3);
    findings.push(await storeFinding());

    expect(living().slice(0, 2)).toEqual(processes);
    expect(findings).toMatchObject([
      { result: 'ok' },
      { result: 'failed', detail: expect.stringMatching(/refuses connections.*is a standby/) },
      { result: 'warning', detail: expect.stringMatching(/not synchronous/) },
    ]);
    expect(before).toMatch(/^PostgreSQL \(system \d+, timeline 1, database \w+, schema public\)$/);
    expect(await identity()).toBe(before.replace('timeline 1', 'timeline 2'));
    const metrics = await (await fetch(`${server.url}/metrics`, { headers })).text();
    expect(metrics).toContain('herdwick_store_at_risk 1');

    const wrong = { HERDWICK_STORE: url.replace('@1', 'x@1') };
    const refused = await box.start(['backup', 'state.jsonl'], wrong).ended;
    expect(refused.stderr).toContain('refuses the password');

    const files = readdirSync(server.data, { recursive: true })
      .map((path) => join(server.data, path))
      .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
    const environments = living().map(({ pid }) => `/proc/${pid}/environ`);
    const shown = [server.stdout, server.stderr, refused.stderr, JSON.stringify(findings)]
      .concat([...files, ...environments].map((path) => readFileSync(path, 'latin1')))
      .join();
    for (const form of [PASSWORD, encodeURIComponent(PASSWORD)]) expect(shown).not.toContain(form);

    // A silent database does not keep the server from ending.
    standby.pause();
    server.child.kill('SIGTERM');
    expect(await server.ended).toMatchObject({ code: 0 });
  });
});

test.each([
  [{ HERDWICK_STORE: 'mysql://me:secret@127.0.0.1/db' }, 'must look like postgres://'],
  [{ HERDWICK_STORE: 'postgres://me:secret@127.0.0.1:1/db', HERDWICK_TABLE: 't' }, 'not both'],
])('serve refuses %j', async (env, words) => {
  const { code, stderr } = await box.start(['serve', '--port', '0'], env).ended;
  expect([code, stderr.includes(words), stderr.includes('secret')]).toEqual([2, true, false]);
});
