import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { signature } from '../functions/api.ts';
import { SECRET, TOKEN } from '../support/bin.ts';
import { isAlive } from '../support/processes.ts';
import { box, json, launches, lines, living, livingNames, SIGN_IN, SLEEPER } from './workers.ts';

const web = (fields) => ({ name: 'app', roles: { web: { command: SLEEPER, ...fields } } });

describe('herdwick serve', () => {
  it('adopts processes after kill -9, learns how the others ended, and doubles none', async () => {
    const command = `${SIGN_IN}; until [ -e quit-$HERDWICK_INSTANCE-$HERDWICK_ATTEMPT ]; do sleep 0.05; done
      echo "told to quit" >&2; exit 7`;
    const first = await box.serve(['--hosts', '3']);
    await first.client.apply(web({ command, instances: 3 }));
    await expect.poll(() => living().length).toBe(3);
    const before = Object.fromEntries(launches().map((launch) => [launch.instance, launch]));
    first.child.kill('SIGKILL');
    await first.ended;

    box.file('quit-web-1-1', '');
    await expect.poll(livingNames).toEqual(['web-0', 'web-2']);
    const { client } = await box.serve(['--hosts', '3']);
    await expect.poll(() => launches().length).toBe(4);
    expect(launches().at(-1)).toMatchObject({
      instance: 'web-1',
      attempt: 2,
      host: before['web-1'].host,
    });
    const { roles } = await json('wait', 'app');
    expect(roles.web).toMatchObject({ running: 3, failed: 1 });
    expect(roles.web.lastFailure).toMatch(/web-1 exited with code 7.*told to quit/s);
    expect([before['web-0'].pid, before['web-2'].pid].every(isAlive)).toBe(true);

    await client.stop('app');
    await json('wait', 'app', '--for', 'ended');
    expect(launches()).toHaveLength(4);
    expect(living()).toEqual([]);
  });

  it('refuses a second serve on a folder in use, and the first goes on', async () => {
    const { client } = await box.serve();
    const second = await box.herdwick('serve', '--port', '0');
    expect(second.code).toBe(4);
    expect(second.stderr).toMatch(/data folder .* is already in use/);
    expect(await json('list')).toEqual({ apps: [] });
    expect(await client.list()).toEqual([]);
  });

  it('names a port that is in use', async () => {
    const { url } = await box.serve();
    const { code, stderr } = await box.herdwick(
      'serve',
      '--data',
      'other',
      '--port',
      new URL(url).port,
    );
    expect([code, stderr]).toEqual([4, expect.stringContaining('the port is in use')]);
  });

  it('makes private secrets that local clients find, and is closed without them', async () => {
    const server = box.start(['serve', '--port', '0', '--data', 'data', '--json']);
    await expect.poll(() => server.stdout).toContain('\n');
    expect((await fetch(`${JSON.parse(server.stdout).url}/v1/apps`)).status).toBe(401);
    expect(await json('list')).toEqual({ apps: [] });

    const file = join(box.dir, 'data/secrets.json');
    expect(statSync(file).mode & 0o077).toBe(0);
    const { token } = JSON.parse(readFileSync(file, 'utf8'));
    expect(server.stdout + server.stderr).not.toContain(token);
    const elsewhere = await box.start(['list'], { HERDWICK_URL: 'http://127.0.0.1:9' }).ended;
    expect([elsewhere.code, elsewhere.stderr]).toEqual([
      2,
      expect.stringContaining('Set HERDWICK_TOKEN'),
    ]);

    server.child.kill('SIGTERM');
    expect((await server.ended).code).toBe(0);
    expect((await box.herdwick('list')).code).toBe(5);
  });

  it.each([
    [['--listen', ''], {}, 'Give a value'],
    [['--listen', '127.0.0.1:7420'], {}, 'its port as --port'],
    [['--sidecar-listen', '7421'], {}, 'Give HOST or HOST:PORT'],
    [['--advertise', 'localhost:7421'], {}, 'Give a URL'],
    [['--data', ''], {}, 'Give a value'],
    [[], { HERDWICK_WEBHOOK_SECRET: 'short' }, 'must be whsec_'],
  ])('refuses %j with %j as bad usage', async (args, env, message) => {
    const { code, stderr } = await box.start(['serve', '--port', '0', ...args], env).ended;
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  });

  it("keeps the server's secrets from containers and from the disk", async () => {
    const { client, data } = await box.serve([], { AWS_SECRET_ACCESS_KEY: 'dummy-aws' });
    await client.apply(
      web({ command: `env > env.new; mv env.new env; ${SLEEPER}`, ports: ['http'] }),
    );
    await expect.poll(() => lines('env')).toContain('HERDWICK_INSTANCE=web-0');
    const names = lines('env').map((line) => line.split('=')[0]);
    const given = [
      'APP',
      'RUN',
      'ROLE',
      'INDEX',
      'COUNT',
      'ATTEMPT',
      'HOST',
      'SIDECAR',
      'WORKER_TOKEN',
    ];
    expect(names).toEqual(
      expect.arrayContaining(['PORT_HTTP', ...given.map((name) => `HERDWICK_${name}`)]),
    );

    const files = readdirSync(data, { recursive: true }).map((path) => join(data, path));
    const texts = files
      .filter((path) => statSync(path).isFile())
      .map((path) => readFileSync(path, 'latin1'));
    for (const secret of [TOKEN, SECRET, 'dummy-aws']) {
      expect([...lines('env'), ...texts].filter((text) => text.includes(secret))).toEqual([]);
    }
  });

  it('shows the exit code and stderr of a missing program', async () => {
    const { client } = await box.serve();
    await client.apply(web({ command: ['no-such-program-here'], failures: { backoff: '1h' } }));
    await expect
      .poll(async () => (await client.status('app')).roles.web.why)
      .toContain('backing off');
    const { stdout } = await box.herdwick('status', 'app');
    expect(stdout).toMatch(/exited with code 127.*no-such-program-here: not found/s);
  });

  it('reaches exactly the target when flexed at once, to zero and back', async () => {
    const { client } = await box.serve(['--hosts', '2']);
    const { run } = await client.apply(web({ instances: 5 }));
    for (const size of [2, 6, 0]) await client.flex('app', { roles: { web: size } });
    await expect.poll(async () => (await client.status('app')).settled).toBe(true);
    expect(living()).toEqual([]);
    expect(await json('flex', 'app', 'web=3', '--wait')).toMatchObject({ run, state: 'running' });
    await expect.poll(livingNames).toEqual(['web-0', 'web-1', 'web-2']);
  });

  it("lets no unplaceable role delay another's replacement or a later flex", async () => {
    const { client } = await box.serve(['--host-memory', '1800M']);
    const big = { command: SLEEPER, instances: 3, priority: 1, resources: { memory: '1G' } };
    await client.apply(web({ priority: 2 }));
    await expect.poll(livingNames).toEqual(['web-0']);
    await client.apply({ name: 'app', roles: { big, web: { command: SLEEPER } } });
    await expect.poll(livingNames).toEqual(['big-0', 'web-0']);

    process.kill(launches()[0].pid, 'SIGKILL');
    await client.flex('app', { roles: { web: 2 } });
    await expect.poll(livingNames).toEqual(['big-0', 'web-0', 'web-1']);
    await expect
      .poll(async () => (await client.status('app')).roles.big.why)
      .toContain('waiting for the RM to find room');
  });

  it('kills a worker that ignores SIGTERM after its grace, and never overlaps it', async () => {
    // Not `kill -0`, which also finds a zombie that init has yet to reap.
    const command = `[ -e pid ] && grep -qs '^State:.[^ZX]' /proc/$(cat pid)/status && echo overlap >> notes
      echo $$ > pid; trap 'echo ignored >> notes' TERM; ${SIGN_IN}; while :; do sleep 0.05; done`;
    const { client } = await box.serve();
    await client.apply(web({ command, stop: { grace: '1s' } }));
    await expect.poll(livingNames).toEqual(['web-0']);
    await client.flex('app', { roles: { web: 0 } });
    await client.flex('app', { roles: { web: 1 } });
    await expect.poll(() => living().map(({ attempt }) => attempt)).toEqual([2]);
    expect(lines('notes')).toEqual(['ignored']);
  });

  it('works with a sidecar in another process, which a newer epoch fences', async () => {
    const { client, url } = await box.serve(['--driver', 'none']);
    const report = `node -e "fetch(process.env.HERDWICK_SIDECAR + '/v1/progress', {
      method: 'POST', headers: { authorization: 'Bearer ' + process.env.HERDWICK_WORKER_TOKEN },
      body: JSON.stringify({ units: 3, busyMs: 5 }) })"`;
    await client.apply({
      ...web({ command: `echo hello; ${report}; ${SLEEPER}` }),
      cluster: 'edge',
    });
    const first = box.start(['sidecar', '--driver', 'local', '--cluster', 'edge']);
    await expect.poll(livingNames).toEqual(['web-0']);
    await expect
      .poll(async () => (await client.instances('app')).instances[0].progress?.units)
      .toBe(3);
    expect((await box.herdwick('logs', 'app', 'web-0')).stdout).toBe('hello\n');

    const body = JSON.stringify({ cluster: 'edge' });
    await fetch(`${url}/v1/rm/epoch`, { method: 'POST', headers: signature(body), body });
    // The old one learns of it at its next call.
    await expect
      .poll(() => client.restart('app').then(() => first.code), { interval: 250 })
      .toBe(4);
    expect(first.stderr).toContain('A newer sidecar has taken over');
  });

  it('gets a sidecar back after another RM has used epochs of its own', async () => {
    const { client, url } = await box.serve(['--driver', 'none']);
    await client.apply(web({}));
    const { run } = await client.status('app');
    const body = JSON.stringify({ app: 'app', run, epoch: 1000, events: [] });
    const call = { method: 'POST', headers: signature(body), body };
    expect((await fetch(`${url}/v1/rm/events`, call)).status).toBe(200);

    const first = box.start(['sidecar', '--driver', 'local']);
    await expect.poll(() => first.code).toBe(4);
    box.start(['sidecar', '--driver', 'local']);
    await expect.poll(livingNames).toEqual(['web-0']);
  });
});
