import { describe, expect, it } from 'vitest';
import { box, json, launches, living, livingNames, SLEEPER, specFile } from './workers.ts';

const spec = (fields) => specFile({ name: 'app', roles: { web: { command: SLEEPER, ...fields } } });
const codeOf = async (...args) => (await box.herdwick(...args)).code;

describe('the client commands, on a real server', () => {
  it('take an app through its whole life', async () => {
    await box.serve(['--hosts', '2']);
    expect(await codeOf('plan', spec({ instances: 2 }))).toBe(1);
    expect(await codeOf('status', 'app')).toBe(3);
    const { etag } = await json('apply', spec({ instances: 2 }));
    expect(await codeOf('plan', spec({ instances: 2 }))).toBe(0);
    await json('apply', spec({ instances: 3 }), '--if-match', etag, '--wait');
    expect(await codeOf('apply', spec({ instances: 4 }), '--if-match', etag)).toBe(4);
    expect((await box.herdwick('list')).stdout).toMatch(/app +running +3\/3/);

    expect(await codeOf('flex', 'app', 'wbe=1')).toBe(2);
    await json('flex', 'app', '--remove', 'web-1', '--wait');
    expect(livingNames()).toEqual(['web-0', 'web-2']);
    await json('restart', 'app', 'web-2', '--wait');
    await expect.poll(() => launches().at(-1)).toMatchObject({ instance: 'web-2', attempt: 2 });
    expect((await box.herdwick('history', 'app')).stdout).toContain('it was removed by name');

    expect(await codeOf('destroy', 'app')).toBe(4);
    expect((await json('stop', 'app')).state).toBe('stopped');
    expect(living()).toEqual([]);
    await json('start', 'app', '--wait');
    await expect.poll(livingNames).toEqual(['web-0', 'web-2']);
    expect((await json('kill', 'app')).state).toBe('killed');
    await json('destroy', 'app');
    expect(await json('list')).toEqual({ apps: [] });
  });

  it('follow logs through a replacement, missing and repeating nothing', async () => {
    const { client } = await box.serve();
    const command = `echo "hello $HERDWICK_ATTEMPT"; trap 'echo "bye $HERDWICK_ATTEMPT"; exit' TERM
      while :; do sleep 0.05; done 2>/dev/null`;
    await json('apply', spec({ command }), '--wait');
    const logs = box.start(['logs', 'app', 'web-0', '-f']);
    await expect.poll(() => logs.stdout).toBe('hello 1\n');
    await client.restart('app');
    await expect.poll(() => logs.stdout).toContain('hello 2');
    await client.stop('app');
    expect(await logs.ended).toMatchObject({ code: 0, stdout: 'hello 1\nbye 1\nhello 2\nbye 2\n' });
  });

  it('say why a wait goes on, and give a timeout its own exit code', async () => {
    await box.serve(['--host-memory', '1G']);
    const big = spec({ resources: { memory: '2G' } });
    await json('apply', big);
    await expect.poll(async () => (await json('status', 'app')).roles.web.requested).toBe(0);
    const { code, stderr } = await box.herdwick('wait', 'app', '--timeout', '1s');
    expect(code).toBe(6);
    expect(stderr).toContain("larger than the RM's maximum of 1024 MiB");
    expect(stderr).toContain('--host-memory');
  });
});
