// What a pod adds to the supervisor, and how a kubelet's events become a probe's reason.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { KUBERNETES } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { isAlive } from '../../support/processes.ts';
import { Harness } from '../contract/harness.ts';
import { APPS, running, SharedKubernetes, SLEEPER } from './cluster.ts';
import { withdrawRight } from './rights.ts';

const node = (script) => [process.execPath, '-e', `setInterval(() => {}, 1e6); ${script}`];

describeWith(KUBERNETES, 'Kubernetes', () => {
  const k = new SharedKubernetes();

  test('a list runs as it is, unless its role has a stop.signal', async () => {
    const h = await k.attach();
    const program = node(`process.on('SIGINT', () => process.exit(6)); console.log(process.ppid)`);
    expect(Number(await h.line(await h.start(program)))).toBe(process.pid);
    const container = await h.start(program, { stopSignal: 'INT' });
    await h.line(container);
    h.release(container, 600_000);
    expect((await h.first('completed', container)).exitCode).toBe(6);
  });

  test('a pod that was made to run a list as it is refuses a signal that it cannot send', async () => {
    const h = await k.attach();
    const { container } = await h.grantFor(['true']);
    h.launch(container, ['true'], { stopSignal: 'QUIT' });
    expect((await h.first('completed', container)).cause).toBe('start-failed');
  });

  test("a grace that was raised since the launch holds, and the script is in no program's way", async () => {
    const h = await k.attach();
    const command = `trap 'sleep 1; exit 7' TERM; env | grep -c '^HERDWICK_WORD'; sleep 600 & wait`;
    const container = await h.start(command, { graceMs: 100 });
    expect(await h.line(container)).toBe('0');
    h.release(container, 600_000);
    expect(await h.first('completed', container)).toMatchObject({ exitCode: 7, killed: false });
  });

  test('a crash that leaves a daemon keeps its last words', async () => {
    const h = await k.attach();
    const container = await h.start('setsid sleep 600 & echo $!; echo the cause >&2; exit 3');
    expect((await h.first('completed', container)).message).toMatch(/the cause$/);
    expect(isAlive(Number(await h.line(container)))).toBe(false);
  });

  test.each([
    ['its own address', () => k.node('node-1').address, 'port-taken'],
    ['another address', () => '127.0.0.1', undefined],
  ])("on the host's network, a stranger that listens on %s", async (_, address, cause) => {
    const h = await k.attach();
    const stranger = createServer((socket) => socket.destroy()).listen(0, address());
    onTestFinished(() => void stranger.close());
    await once(stranger, 'listening');
    const request = {
      ...{ hosts: ['node-1'], relax: false, kubernetes: { pod: { spec: { hostNetwork: true } } } },
      ports: [{ name: 'sql', port: stranger.address().port }],
    };
    const container = await h.start('exit 0', { ready: { port: 'sql' } }, request);
    expect((await h.first('completed', container)).cause).toBe(cause);
  });

  test("a new driver has a probe's reason, but not one that is old or another container's", async () => {
    const open = k.drivers();
    const old = new Harness(await open());
    const ready = { command: `printf 'first\\nno $(HOME)'; exit 4` };
    const { container } = await running(old, SLEEPER, { ready });
    const reason = "The probe's command exited with code 4: no $(HOME)";
    await expect.poll(() => old.reason(container)).toBe(reason);
    await old.driver.close();

    const { host } = old.all('allocated', container)[0];
    k.node(host).pause();
    onTestFinished(() => k.node(host).resume());
    const h = new Harness(await open());
    await expect.poll(() => h.reason(container)).toBe(reason);

    const [{ involvedObject }] = (await k.list('events')).filter(
      (event) => event.involvedObject.name === container && event.reason === 'Unhealthy',
    );
    const post = (message, fields = {}) =>
      k.api('POST', `${APPS}/events`, {
        ...{ metadata: { generateName: 'event-' }, involvedObject, reason: 'Unhealthy', message },
        ...{ lastTimestamp: new Date().toISOString(), ...fields },
      });
    await post('Readiness probe failed: old', { lastTimestamp: '2001-01-01T00:00:00Z' });
    await post('Liveness probe failed: not ours');
    await post('Readiness probe failed: a helper', {
      involvedObject: { ...involvedObject, fieldPath: 'spec.containers{helper}' },
    });
    await post('(combined from similar events): Readiness probe failed: try 11');
    await expect.poll(() => h.reason(container)).toBe('The probe failed: try 11');
    expect(h.reasons.get(container)).toEqual([reason, 'The probe failed: try 11']);
  });

  test('a sidecar that may not read events warns once and goes on, until it may', async () => {
    const restore = await withdrawRight(k, 'list', 'events');

    const h = await k.attach({ timing: { eventsRetryMs: 50 } });
    const sick = await h.start(SLEEPER, { ready: { command: 'false' } });
    await expect.poll(() => h.warnings).toHaveLength(1);
    const well = await h.start(SLEEPER, { ready: { command: 'true' } });
    expect((await h.first('ready', well)).ready).toBe(true);
    expect(h.reason(sick)).toBeUndefined();

    await restore();
    await expect.poll(() => h.reason(sick)).toBe("The probe's command exited with code 1.");
    expect(h.warnings).toEqual([expect.stringContaining('list and watch events in herdwick-apps')]);
  });
});
