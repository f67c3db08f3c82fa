import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { ROOT } from '../support/bin.ts';
import { isAlive, liveGroups } from '../support/processes.ts';
import { box, json, launches, living, livingNames, SIGN_IN, SLEEPER, specFile } from './workers.ts';

const SLEEPER_JSON = join(ROOT, '../shared/corpus/yarn-services/sleeper.json');

async function running(...args) {
  const run = box.start(['run', ...args]);
  await expect.poll(() => run.stdout + run.stderr).toContain('Ctrl-C');
  return run;
}

describe('herdwick run', () => {
  it('heals, flexes from a second terminal and stops the example', async () => {
    const run = await running(join(ROOT, 'examples/shop.yaml'), '--hosts', '3');
    const servers = async () => {
      await json('wait', 'shop', '--for', 'ready');
      const { logs } = await json('logs', 'shop');
      return Object.fromEntries(
        logs.flatMap(({ instance, text }) => {
          const [, host, pid, url] = /on (\S+), pid (\d+), at (\S+)/.exec(text) ?? [];
          return pid ? [[instance, { host, pid: Number(pid), url }]] : [];
        }),
      );
    };
    const before = await servers();
    const throughProxy = async () => (await fetch(before['proxy-0'].url)).text();
    expect(await throughProxy()).toMatch(/Hello from web-\d/);

    process.kill(before['web-1'].pid, 'SIGKILL');
    await expect.poll(() => run.stdout).toContain('web-1 exited with code 137');
    await json('flex', 'shop', 'web=4');
    await expect.poll(() => throughProxy().catch(String)).toContain('Hello from web-3');
    const after = await servers();
    expect(Object.keys(after).sort()).toEqual(['proxy-0', 'web-0', 'web-1', 'web-2', 'web-3']);
    expect(after['web-0']).toEqual(before['web-0']);
    expect(after['web-1']).toMatchObject({ host: before['web-1'].host, url: before['web-1'].url });
    await expect
      .poll(throughProxy)
      .toContain(`web-1 on ${after['web-1'].host}, pid ${after['web-1'].pid}`);

    run.child.kill('SIGINT');
    expect(await run.ended).toMatchObject({ code: 0, stderr: '' });
    expect(Object.values(after).filter(({ pid }) => isAlive(pid))).toEqual([]);
  });

  it.skipIf(!existsSync(SLEEPER_JSON))("runs YARN Services' sleeper.json as it is", async () => {
    const run = await running(SLEEPER_JSON, '--data', 'data');
    const status = await json('wait', 'sleeper-service', '--data', 'data');
    expect(status.roles.sleeper).toMatchObject({ desired: 2, running: 2 });
    const groups = [...liveGroups(join(box.dir, 'data/driver')).values()];
    expect(groups).toHaveLength(2);

    run.child.kill('SIGTERM');
    expect((await run.ended).code).toBe(0);
    expect(groups.filter(isAlive)).toEqual([]);
  });

  it('exits 0 when a job succeeds, and runs it afresh the next time', async () => {
    const file = specFile({
      name: 'job',
      roles: {
        work: { command: SIGN_IN, instances: 2, restart: 'never' },
        side: { command: 'sleep 600' },
      },
    });
    const [first, second] = [await json('run', file), await json('run', file)];
    expect([first.state, second.state]).toEqual(['succeeded', 'succeeded']);
    expect(second.run).not.toBe(first.run);
    expect(launches().map(({ attempt }) => attempt)).toEqual([1, 1, 1, 1]);
  });

  it('fails a job whose worker dies for good while its peers wait, and leaves no process', async () => {
    const command = `${SIGN_IN}; [ $HERDWICK_INDEX = 1 ] || exec sleep 600
      until [ $(wc -l < launches) -ge 3 ]; do sleep 0.05; done; echo "no such shard" >&2; exit 3`;
    const failures = { limit: 2, backoff: '10ms' };
    const file = specFile({
      name: 'job',
      roles: { rank: { command, instances: 3, restart: 'on-failure', failures } },
    });
    const { code, stderr } = await box.herdwick('run', file);
    expect(code).toBe(1);
    expect(stderr).toMatch(/rank-1 exited with code 3.*no such shard/s);
    expect(existsSync(/output is kept in (.*)/.exec(stderr)[1])).toBe(true);
    expect(launches()).toHaveLength(5);
    expect(living()).toEqual([]);
  });

  it('carries on with the same processes after it was killed', async () => {
    const file = specFile({ name: 'app', roles: { web: { command: SLEEPER, instances: 2 } } });
    const first = await running(file);
    const { run } = await json('wait', 'app');
    first.child.kill('SIGKILL');
    await first.ended;

    const second = await running(file);
    await json('flex', 'app', 'web=+1', '--wait');
    await expect.poll(livingNames).toEqual(['web-0', 'web-1', 'web-2']);
    expect((await json('status', 'app')).run).toBe(run);
    second.child.kill('SIGINT');
    await second.ended;
    expect(launches()).toHaveLength(3);
    expect(living()).toEqual([]);
  });

  it('kills on a second Ctrl-C what ignores the first', async () => {
    const command = `trap '' TERM; ${SLEEPER}`;
    const run = await running(
      specFile({ name: 'app', roles: { web: { command, stop: { grace: '1h' } } } }),
    );
    await expect.poll(livingNames).toEqual(['web-0']);
    run.child.kill('SIGINT');
    await expect.poll(() => run.stdout).toContain('stopping');
    expect(livingNames()).toEqual(['web-0']);
    // One that follows at once is taken for npm's echo of the first, so it is repeated.
    const interrupt = () => (run.child.kill('SIGINT'), run.stdout);
    await expect.poll(interrupt, { interval: 1500 }).toContain('killed');
    await run.ended;
    expect(living()).toEqual([]);
  });

  it('sends each command to the run of its own app', async () => {
    for (const name of ['one', 'two'])
      await running(specFile({ name, roles: { [name]: { command: SLEEPER } } }));
    await json('flex', '--wait', 'one', 'one=2');
    await expect.poll(livingNames).toEqual(['one-0', 'one-1', 'two-0']);
  });

  it.each(['Ctrl-C', 'stop'])('leaves no process of an app applied to it, on %s', async (how) => {
    const spec = (name) => specFile({ name, roles: { [name]: { command: SLEEPER } } });
    const run = await running(spec('own'));
    await json('apply', spec('guest'));
    await expect.poll(livingNames).toEqual(['guest-0', 'own-0']);
    if (how === 'stop') await json('stop', 'own', '--no-wait');
    else run.child.kill('SIGINT');
    expect((await run.ended).code).toBe(0);
    expect(living()).toEqual([]);
  });

  it('refuses a file that is not UTF-8, rather than run it with its text changed', async () => {
    box.file(
      'old.yaml',
      Buffer.from('name: app\nroles: { web: { command: echo café } }', 'latin1'),
    );
    const { code, stderr } = await box.herdwick('run', 'old.yaml');
    expect([code, stderr]).toEqual([2, expect.stringContaining('old.yaml: it is not UTF-8')]);
  });

  it('refuses a bad spec with its line, before it starts anything', async () => {
    box.file('bad.yaml', 'name: app\nroles:\n  web:\n    command: x\n    instnaces: 2\n');
    const { code, stderr } = await box.herdwick('run', 'bad.yaml', '--data', 'data');
    expect(code).toBe(2);
    expect(stderr).toMatch(/bad.yaml:5: roles.web.instnaces: .*"instances"/);
    expect(existsSync(join(box.dir, 'data'))).toBe(false);
  });
});
