// Logins over time, and their faults, against a real KDC. Lifetimes are seconds.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../../../lib/base/clock.ts';
import { writeCredentials, writeToken } from '../../../../lib/drivers/yarn/hadoop/credentials.ts';
import { Kerberos } from '../../../../lib/drivers/yarn/hadoop/login/kerberos.ts';
import { WebIssuer } from '../../../../lib/drivers/yarn/hadoop/login/web-issuer.ts';
import { NodeWeb } from '../../../../lib/drivers/yarn/node/web.ts';
import { KDC_PORT } from '../../../clusters/yarn/secure/realm.ts';
import { describeWith } from '../../../support/prerequisite.ts';
import { isAlive } from '../../../support/processes.ts';
import { KERBEROS } from '../../../support/yarn.ts';
import { Harness } from '../../contract/harness.ts';
import { SharedYarn } from '../cluster.ts';
import { clientWith, confWith } from './client.ts';

const TICKET_SECONDS = 8;
const LIFETIMES = { ticketSeconds: TICKET_SECONDS, tokenSeconds: 6, tokenMaxSeconds: 12 };

/** An open connection would outlive its token. */
const ONE_CALL_EACH = { 'ipc.client.connection.maxidletime': '1' };
const SLOWLY = { interval: 200, timeout: 60_000 };

/** 'ok', or the message of a fault that a caller may retry. */
function outcome(call: Promise<unknown>): Promise<string> {
  return call.then(
    () => 'ok',
    (error) => {
      expect(error).toMatchObject({ name: 'Unreachable', sent: false });
      expect(error.message, 'a token or a ticket').not.toMatch(/[\w+-]{60}/);
      return error.message;
    },
  );
}

const callOn = (hadoop) => () => outcome(hadoop.rm.getClusterNodes());
const scratch = (yarn, name) => join(mkdtempSync(join(yarn.dir, 'login-')), name);
const byKeytab = ({ realm }) => ({ KRB5_CLIENT_KTNAME: realm.keytab });
const rmLog = (yarn) => readFileSync(join(yarn.dir, 'rm0/log'), 'utf8');

/** Every call succeeds until a token has been renewed and replaced, and a ticket has run out. */
async function outlivesItsCredentials(yarn, hadoop) {
  const [before, since] = [rmLog(yarn).length, Date.now()];
  const logged = (words) => rmLog(yarn).slice(before).split(words).length - 1;
  const outcomes = new Set();
  const aged = async () => {
    outcomes.add(await callOn(hadoop)());
    const late = Date.now() - since > 1500 * TICKET_SECONDS;
    return (
      late &&
      logged('Token renewal for') > 2 &&
      logged('Creating password for identifier: (RM_') > 1
    );
  };
  await expect.poll(aged, SLOWLY).toBe(true);
  expect([...outcomes, logged('Auth failed'), hadoop.loginTrouble]).toEqual(['ok', 0, undefined]);
}

describeWith(KERBEROS, 'with SPNEGO, HTTPS and two RMs', () => {
  const set = { 'hadoop.http.authentication.token.validity': '2' };
  const shared = new SharedYarn({ nodes: 1, ha: true, https: true, kerberos: LIFETIMES, set });

  async function newTicket() {
    const cache = scratch(shared.yarn, 'ccache');
    await shared.yarn.realm.kinit({ cache });
    return cache;
  }

  /** A Kerberos configuration whose KDC is at another port of the realm's own address. */
  function kdcAt(port: number) {
    const config = scratch(shared.yarn, 'krb5.conf');
    const text = readFileSync(shared.yarn.realm.config, 'utf8');
    writeFileSync(config, text.replace(`:${KDC_PORT}`, `:${port}`));
    return config;
  }

  async function silentKdc() {
    const server = createServer((socket) => socket.resume().on('error', () => {}));
    await once(server.listen(0, shared.yarn.realm.host), 'listening');
    onTestFinished(() => void server.close());
    return kdcAt(server.address().port);
  }

  test('a keytab gives new tickets, and tokens are renewed and replaced in time', async () => {
    const { yarn } = shared;
    const hadoop = clientWith(yarn, byKeytab(yarn), ONE_CALL_EACH);
    await outlivesItsCredentials(yarn, hadoop);
    expect(hadoop).toMatchObject({ user: 'alice', secure: true, canNegotiate: true });
  });

  test("a cache's ticket is renewed in time", async () => {
    const { yarn } = shared;
    const env = { KRB5CCNAME: await newTicket(), PATH: yarn.realm.bin };
    await outlivesItsCredentials(yarn, clientWith(yarn, env, ONE_CALL_EACH));
  });

  test('a ticket that runs out is reported before calls fail, and a new one is taken', async () => {
    const cache = await newTicket();
    // With no kinit on the path, nothing renews it.
    const hadoop = clientWith(shared.yarn, { KRB5CCNAME: cache, PATH: '/nowhere' }, ONE_CALL_EACH);
    await expect.poll(callOn(hadoop)).toBe('ok');
    await expect.poll(() => hadoop.loginTrouble).toMatch(/ticket in .* has expired\. Run `kinit`/);
    await expect.poll(callOn(hadoop), SLOWLY).toBe(hadoop.loginTrouble);
    const renewed = () => shared.yarn.realm.kinit({ cache }).then(callOn(hadoop));
    await expect.poll(renewed, SLOWLY).toBe('ok');
    expect(hadoop.loginTrouble).toBeUndefined();
  });

  test('a token that the RM has forgotten is replaced within the call', async () => {
    const { yarn } = shared;
    const issue = vi.spyOn(WebIssuer.prototype, 'issue');
    const hadoop = clientWith(yarn, byKeytab(yarn), ONE_CALL_EACH);
    const kerberos = new Kerberos(
      hadoop.config,
      { ...yarn.env, ...byKeytab(yarn) },
      30_000,
      systemClock,
    );
    onTestFinished(() => void [issue.mockRestore(), kerberos.close()]);
    const url = new URL(`${yarn.web}/ws/v1/cluster/delegation-token`);
    const proof = await kerberos.prove({ name: 'HTTP', host: url.hostname });
    expect(await callOn(hadoop)()).toBe('ok');

    const { token } = await issue.mock.results[0].value;
    const headers = {
      authorization: `Negotiate ${proof.token}`,
      'Hadoop-YARN-RM-Delegation-Token': writeToken(token).toString('base64url'),
    };
    const options = { method: 'DELETE', headers, ca: readFileSync(yarn.env.YARN_CA) };
    const [response] = await once(request(url, options).end(), 'response');
    expect(response.resume().statusCode).toBe(200);
    expect([await callOn(hadoop)(), issue.mock.calls.length]).toEqual(['ok', 2]);
  });

  test('an RM that refuses the tokens it issues is not asked for one at every call', async () => {
    const { issue } = WebIssuer.prototype;
    const spoilt = vi.spyOn(WebIssuer.prototype, 'issue').mockImplementation(async function () {
      const issued = await issue.call(this);
      return { ...issued, token: { ...issued.token, password: Buffer.alloc(20) } };
    });
    onTestFinished(() => spoilt.mockRestore());
    const call = callOn(clientWith(shared.yarn, byKeytab(shared.yarn), ONE_CALL_EACH));
    for (let i = 0; i < 10; i++) expect(await call()).toMatch(/refused a token that it had just/);
    // The first, its replacement, and perhaps one for their short life.
    expect(spoilt.mock.calls.length).toBeLessThanOrEqual(3);
  });

  test("a principal is chosen from a keytab, and the RM's short name for it is used", async () => {
    const { yarn } = shared;
    const keytab = scratch(yarn, 'keytab');
    for (const name of ['bob', 'carol/gateway']) await yarn.realm.addPrincipal(name, keytab);
    const settings = { 'herdwick.principal': 'carol/gateway' };
    const hadoop = clientWith(yarn, { KRB5_CLIENT_KTNAME: keytab }, settings);
    expect([await callOn(hadoop)(), hadoop.user]).toEqual(['ok', 'carol']);
  });

  test('a token file is enough, and is read again when it changes', async () => {
    const { yarn } = shared;
    const issuer = new WebIssuer(clientWith(yarn, byKeytab(yarn)).web, [yarn.web], 30_000);
    const file = scratch(yarn, 'tokens');
    const write = async () => {
      const tokens = new Map([['rm', (await issuer.issue()).token]]);
      writeFileSync(file, writeCredentials({ tokens, secrets: new Map() }));
    };
    await write();
    const env = { HADOOP_TOKEN_FILE_LOCATION: file, KRB5CCNAME: undefined };
    const hadoop = clientWith(yarn, env, ONE_CALL_EACH);
    expect(hadoop).toMatchObject({ user: 'alice', secure: true, canNegotiate: false });
    expect(await callOn(hadoop)()).toBe('ok');

    const send = vi.spyOn(hadoop.web, 'send');
    await hadoop.queueLimit('default');
    expect(await send.mock.results[0].value).toMatchObject({ statusCode: 200 });
    const at = { container: 'none', httpAddress: `${yarn.hosts[0]}:8044` };
    expect(await outcome(new NodeWeb(hadoop, systemClock).diagnostics(at))).toMatch(
      /Set KRB5CCNAME/,
    );

    await expect.poll(callOn(hadoop), SLOWLY).toMatch(/has expired.*Write a new RM_DELEGATION/);
    const withLogin = clientWith(yarn, { ...env, ...byKeytab(yarn) });
    expect(await callOn(withLogin)()).toBe('ok');
    await write();
    expect(await callOn(hadoop)()).toBe('ok');
  });

  test('a cookie spares a negotiation for each request', async () => {
    const { web } = clientWith(shared.yarn, byKeytab(shared.yarn));
    const prove = vi.spyOn(Kerberos.prototype, 'prove');
    onTestFinished(() => prove.mockRestore());
    for (let count = 0; count < 20; count++) {
      const response = await web.send(new URL(`${shared.yarn.web}/ws/v1/cluster/info`), {});
      expect(response.resume().statusCode).toBe(200);
    }
    expect(prove.mock.calls.length).toBeLessThan(5);
  });

  test('certificates are checked, whatever the environment says', async () => {
    const { yarn } = shared;
    vi.stubEnv('NODE_TLS_REJECT_UNAUTHORIZED', '0');
    onTestFinished(() => void vi.unstubAllEnvs());
    const unset = clientWith(yarn, byKeytab(yarn), { 'herdwick.ca-file': ' ' });
    expect(await callOn(unset)()).toMatch(/is not trusted .* Set herdwick\.ca-file/);

    const other = scratch(yarn, 'other.crt');
    const make = ['req', '-x509', '-noenc', '-subj', '/CN=other', '-keyout', '/dev/null'];
    execFileSync(join(yarn.realm.bin, 'openssl'), [...make, '-out', other], { stdio: 'ignore' });
    const trusting = (env) =>
      clientWith(yarn, { ...byKeytab(yarn), ...env }, { 'herdwick.ca-file': other });
    expect(await callOn(trusting({}))()).toMatch(/is not trusted/);
    expect(await callOn(trusting({ NODE_EXTRA_CA_CERTS: yarn.env.YARN_CA }))()).toBe('ok');
  });

  describe('a sidecar that cannot log in', () => {
    /** MIT keeps the KDC's time difference in a cache's header, and adds it to the clock. */
    async function skewedTicket() {
      const cache = await newTicket();
      const bytes = readFileSync(cache);
      bytes.writeInt32BE(-3600, 8);
      writeFileSync(cache, bytes);
      return cache;
    }

    async function hideServer() {
      const { realm, web } = shared.yarn;
      const name = `HTTP/${new URL(web).hostname}`;
      await realm.kadmin('renprinc', '-force', name, 'hidden');
      return () => realm.kadmin('renprinc', '-force', 'hidden', name);
    }

    test('names the fix for each fault, and keeps a running app going', async () => {
      const { yarn } = shared;
      const open = shared.drivers();
      const keytab = byKeytab(yarn);
      let h = new Harness(await open(yarn.confDir, keytab));
      const pid = Number(await h.line(await h.start('echo $$; exec sleep 600')));

      const suffer = async (message: RegExp, env: object, settings = {}) => {
        await h.driver.close();
        h = new Harness(await open(confWith(yarn, settings), env), h.ref, h.checkpoint);
        await expect.poll(() => h.all('waiting').at(-1)?.reason).toMatch(message);
        const container = await h.start('exit 7');
        expect(await h.first('completed', container)).toMatchObject({ exitCode: 7 });
        expect([isAlive(pid), h.all('rm-ended')]).toEqual([true, []]);
      };
      const bob = { 'herdwick.principal': 'bob' };
      await suffer(/no Kerberos ticket in .*Run `kinit`/, { KRB5CCNAME: scratch(yarn, 'none') });
      await suffer(
        /no Kerberos ticket for bob.*`kinit bob`/,
        { KRB5CCNAME: await newTicket() },
        bob,
      );
      await suffer(/as bob from the keytab.*Check KRB5_CLIENT_KTNAME/, keytab, bob);
      await suffer(/clocks .* differ.*NTP/, { KRB5CCNAME: await skewedTicket() });
      await suffer(/npm rebuild kerberos/, { ...keytab, NODE_OPTIONS: '--no-addons' });
      await suffer(/Cannot contact any KDC.*is running/, {
        ...keytab,
        KRB5_CONFIG: kdcAt(KDC_PORT + 1),
      });
      await suffer(/own core-site\.xml/, {}, { 'hadoop.security.authentication': 'simple' });
      const hasty = { 'ipc.client.connect.timeout': '3000' };
      await suffer(/login is taking long/, { ...keytab, KRB5_CONFIG: await silentKdc() }, hasty);
      const restore = await hideServer();
      await suffer(/does not know the server's principal HTTP\//, keytab).finally(restore);
    });

    test('is not held up by a KDC that does not answer', async () => {
      const env = { ...byKeytab(shared.yarn), KRB5_CONFIG: await silentKdc() };
      const deadlines = {
        'ipc.client.connect.timeout': '200',
        'ipc.client.rpc-timeout.ms': '3000',
      };
      const hadoop = clientWith(shared.yarn, env, deadlines);
      // Both come back while the one attempt still hangs.
      expect(await callOn(hadoop)()).toMatch(/login is taking long\. Check that the KDC/);
      expect(await callOn(hadoop)()).toMatch(/login is taking long/);
      await expect.poll(callOn(hadoop)).toMatch(/KDC did not answer in time/);
    });
  });

  test('tokens come from whichever RM is active', async () => {
    const { yarn } = shared;
    const before = clientWith(yarn, byKeytab(yarn), ONE_CALL_EACH);
    expect(await callOn(before)()).toBe('ok');
    await yarn.failover({ graceful: true });
    await expect.poll(callOn(before), SLOWLY).toBe('ok');
    expect(await callOn(clientWith(yarn, byKeytab(yarn)))()).toBe('ok');
  });

  // Last, as it leaves the NM's web port of no use.
  test('a server whose keytab is out of date is named', async () => {
    const { yarn } = shared;
    await yarn.realm.kadmin('cpw', '-randkey', `HTTP/${yarn.hosts[0]}`);
    const web = new NodeWeb(clientWith(yarn, byKeytab(yarn)), systemClock);
    const at = { container: 'none', httpAddress: `${yarn.hosts[0]}:8044` };
    expect(await outcome(web.diagnostics(at))).toMatch(/refused a ticket for HTTP\/.*keytab/);
  });
});

describeWith(KERBEROS, 'with no SPNEGO', () => {
  const set = { 'hadoop.rpc.protection': 'authentication,privacy' };
  const shared = new SharedYarn({ nodes: 0, kerberos: { ...LIFETIMES, spnego: false }, set });
  const client = (settings) => clientWith(shared.yarn, byKeytab(shared.yarn), settings);

  test('tokens come from the client port', async () => {
    const hadoop = client(ONE_CALL_EACH);
    await outlivesItsCredentials(shared.yarn, hadoop);
    expect(hadoop.user).toBe('alice');
  });

  test.each([
    ['hadoop.rpc.protection', 'privacy', /has no SPNEGO.*HADOOP_TOKEN_FILE_LOCATION/],
    ['yarn.resourcemanager.principal', 'rm/_HOST', /not know the server's principal rm\//],
    ['yarn.resourcemanager.principal', 'HTTP/_HOST', /refused a ticket for HTTP\/.*principal/],
    ['yarn.resourcemanager.principal', 'yarn', /must name the RM's principal/],
  ])('%s = %s names the fix', async (key, value, message) => {
    expect(await callOn(client({ [key]: value }))()).toMatch(message);
  });
});
