// Each way in which a pod ends, and what is left of it.
import { expect, onTestFinished, test } from 'vitest';
import { KUBERNETES } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { isAlive } from '../../support/processes.ts';
import { Harness } from '../contract/harness.ts';
import { APPS, running, SharedKubernetes, SLEEPER, waitOf } from './cluster.ts';
import { lineTo } from './line.ts';
import { withdrawRight } from './rights.ts';

const POLITE = `trap 'echo bye; exit 0' TERM; echo $$; while :; do sleep 0.1; done`;
const withPod = (spec) => ({ kubernetes: { pod: { spec } } });

describeWith(KUBERNETES, 'Kubernetes', () => {
  const k = new SharedKubernetes();

  const evict = (name) =>
    k.api('POST', `${APPS}/pods/${name}/eviction`, {
      ...{ apiVersion: 'policy/v1', kind: 'Eviction' },
      metadata: { name },
    });

  async function mark(name, reason) {
    const { conditions } = (await k.pod(name)).status;
    conditions.push({ type: 'DisruptionTarget', status: 'True', reason, message: 'It must go.' });
    await k.api('PATCH', `${APPS}/pods/${name}/status`, { status: { conditions } });
  }

  test.each([
    ['an eviction', ({ container }) => evict(container), /^EvictionByEvictionAPI/],
    ['node pressure', ({ container, host }) => k.node(host).evict(container), /^TerminationByK/],
    ['kubectl delete', ({ container }) => k.api('DELETE', `${APPS}/pods/${container}`), /deleted/],
  ])('%s is neither a crash nor a success', async (_, disrupt, message) => {
    const h = await k.attach();
    const pod = await running(h, POLITE);
    await disrupt(pod);
    const ending = await h.first('completed', pod.container);
    expect(ending).toMatchObject({ cause: 'preempted', message: expect.stringMatching(message) });
    expect(isAlive(pod.pid)).toBe(false);
  });

  test("the scheduler's preemption is one too", async () => {
    const priority = { metadata: { name: 'urgent' }, value: 1000 };
    await k.api('POST', '/apis/scheduling.k8s.io/v1/priorityclasses', priority);
    const h = await k.attach();
    const whole = { vcores: 40, hosts: ['node-1'], relax: false };
    const { container } = await running(h, SLEEPER, {}, whole);
    await h.grant({ ...whole, ...withPod({ priorityClassName: 'urgent' }) });
    const { cause, message } = await h.first('completed', container);
    expect([cause, message]).toEqual(['preempted', expect.stringMatching(/^PreemptionBySched/)]);
  });

  test('a pod that is being evicted is unready at once, but live until it has ended', async () => {
    const h = await k.attach();
    const { container, pid } = await running(h, `trap '' TERM; ${SLEEPER}`);
    await evict(container);
    expect((await h.first('ready', container)).ready).toBe(false);
    expect([h.run.isLive(container), isAlive(pid)]).toEqual([true, true]);
    process.kill(pid, 'SIGKILL');
    expect(await h.first('completed')).toMatchObject({ cause: 'preempted', exitCode: 137 });
  });

  /** Bound to a node that never reports, so that the test writes its status. */
  async function byHand(h, fields = {}) {
    const node = await k.cluster.addNode(`inert-${k.cluster.nodes.length}`, { inert: true });
    onTestFinished(() => k.api('DELETE', `/api/v1/nodes/${node.name}`));
    const { container } = await h.first(
      'allocated',
      h.request({ hosts: [node.name], relax: false, ...fields }),
    );
    const set = (state, { podIP = '10.0.0.1', ...more } = {}) =>
      k.api('PATCH', `${APPS}/pods/${container}/status`, {
        status: {
          podIP,
          podIPs: [{ ip: podIP }],
          containerStatuses: [{ name: 'main', state }],
          ...more,
        },
      });
    return { container, set };
  }
  const [startedAt, finishedAt] = ['2026-01-01T00:00:00Z', '2026-01-01T00:01:00Z'];
  const ended = (exitCode) => ({ terminated: { exitCode, startedAt, finishedAt } });
  const deleting = (name) =>
    expect.poll(async () => (await k.pod(name)).metadata.deletionTimestamp).toBeDefined();

  test("an eviction is no success even if the node's clock is behind", async () => {
    const h = await k.attach();
    const { container, set } = await byHand(h);
    await set({ running: { startedAt } }, { phase: 'Running' });
    await evict(container);
    await set(ended(0));
    expect(await h.first('completed')).toMatchObject({ cause: 'preempted', exitCode: 0 });
  });

  const DISK_LIMIT = withPod({
    containers: [
      {
        resources: {
          limits: { 'ephemeral-storage': '1Mi' },
          requests: { 'ephemeral-storage': '0' },
        },
      },
    ],
  });

  // A kubelet records the event, and then writes the status of any success.
  test.each([
    ['is no success', true, { message: 'Evicted: Pod ephemeral local storage usage exceeds 1Mi.' }],
    ["is not taken for another pod's", false, { exitCode: 0 }],
  ])('exit 0 on an eviction for disk %s', async (_, own, expected) => {
    const h = await k.attach();
    const { container, set } = await byHand(h, DISK_LIMIT);
    const { namespace, name, uid } = (await k.pod(container)).metadata;
    await k.api('POST', `${APPS}/events`, {
      metadata: { generateName: name },
      involvedObject: { kind: 'Pod', namespace, name, uid: own ? uid : 'an-earlier-pod' },
      reason: 'Evicted',
      message: 'Pod ephemeral local storage usage exceeds 1Mi.',
    });
    await set(ended(0), { phase: 'Succeeded' });
    const { cause, exitCode, message } = await h.first('completed');
    expect({ cause, exitCode, message }).toEqual(expected);
  });

  test('with no event to read, the supervisor tells a stop from a success', async () => {
    await withdrawRight(k, 'list', 'events');
    const h = await k.attach();
    const done = await h.start('true', {}, DISK_LIMIT);
    expect((await h.first('completed', done)).exitCode).toBe(0);

    // The leader of the program's session is the supervisor, which a kubelet would signal.
    const script = POLITE.replace('echo $$', () => `cut -d' ' -f6 /proc/$$/stat`);
    const { container, pid } = await running(h, script, {}, DISK_LIMIT);
    process.kill(pid, 'SIGTERM');
    const { cause, exitCode, message } = await h.first('completed', container);
    expect([cause, exitCode]).toEqual([undefined, undefined]);
    expect([message, (await k.pod(container)).status.phase]).toEqual([
      expect.stringContaining('more disk than its limit'),
      'Succeeded',
    ]);
  });

  test.each([
    ['a failed pull', () => ({ reason: 'ErrImagePull' })],
    ['a back-off', () => ({ reason: 'ImagePullBackOff' })],
    [
      'its Secret',
      (name) => ({ reason: 'CreateContainerConfigError', message: `secret "${name}" not found` }),
    ],
  ])('a slow pull is left to finish, though the status still tells of %s', async (_, waiting) => {
    const h = await k.attach({ timing: { faultMs: 200 } });
    const slow = await byHand(h);
    const { name } = (await k.pod(slow.container)).spec.containers[0].envFrom[0].secretRef;
    h.launch(slow.container, 'true');
    await slow.set({ waiting: { reason: 'ErrImagePull' } });
    await slow.set({ waiting: waiting(name) });

    // Once a pod with a later fault has been given up, the time for faults has passed.
    const faulty = await byHand(h);
    await faulty.set({ waiting: { reason: 'InvalidImageName' } });
    await deleting(faulty.container);
    expect((await k.pod(slow.container)).metadata.deletionTimestamp).toBeUndefined();
    await slow.set({ running: { startedAt } }, { phase: 'Running' });
    await h.first('started', slow.container);
  });

  test('a command that has ended is unready at once, and completed with the final phase', async () => {
    const h = await k.attach();
    const { set } = await byHand(h);
    await set(ended(0), { phase: 'Running' });
    expect([(await h.first('ready')).ready, h.all('completed')]).toEqual([false, []]);
    await set(ended(0), { phase: 'Succeeded' });
    expect((await h.first('completed')).cause).toBeUndefined();
  });

  test('a pod whose address changes is ended, as its launch has the old one', async () => {
    const h = await k.attach();
    const { container, set } = await byHand(h);
    for (const podIP of ['10.0.0.1', '10.0.0.2']) await set({ waiting: {} }, { podIP });
    await deleting(container);
    await set(ended(137), { phase: 'Failed' });
    expect((await h.first('completed')).message).toContain('address has changed');
  });

  test('a launched pod whose Secret is missing is given up', async () => {
    const h = await k.attach({ timing: { setUpMs: 3000 } });
    const { container, set } = await byHand(h);
    const { name } = (await k.pod(container)).spec.containers[0].envFrom[0].secretRef;
    await set({
      waiting: { reason: 'CreateContainerConfigError', message: `secret "${name}" not found` },
    });
    h.launch(container, 'true');
    await deleting(container);
    expect(h.all('completed')).toEqual([]);
    await set({ terminated: { exitCode: 137 } }, { phase: 'Failed' });
    expect(await h.first('completed')).toMatchObject({
      cause: 'start-failed',
      message: expect.stringContaining(name),
    });
  });

  test('a pod that starts as it is being given up is kept', async () => {
    const line = await lineTo(k.cluster);
    const h = await k.attach({ env: line.env, timing: { faultMs: 100 } });
    const letGo = line.hold('DELETE pods');
    const { container, set } = await byHand(h);
    await set({ waiting: { reason: 'InvalidImageName' } });
    await expect.poll(() => line.all('DELETE pods')).toHaveLength(1);
    await set({ running: { startedAt } }, { phase: 'Running' });
    await h.first('started', container);
    letGo();
    await expect.poll(() => line.all('DELETE pods')[0].status).toBe(409);
    await set(ended(3), { phase: 'Failed' });
    const { cause, exitCode } = await h.first('completed');
    expect([cause, exitCode]).toEqual([undefined, 3]);
  });

  test('a pod whose label is taken off is stopped before it is replaced', async () => {
    const h = await k.attach();
    const { container, pid } = await running(h);
    await k.api('PATCH', `${APPS}/pods/${container}`, {
      metadata: { labels: { 'herdwick/cluster': null } },
    });
    expect((await h.first('completed')).cause).toBe('preempted');
    expect([isAlive(pid), await k.names()]).toEqual([false, []]);
  });

  test('a disruption that never came excuses no crash', async () => {
    const h = await k.attach();
    const { container, pid } = await running(h);
    await mark(container, 'PreemptionByScheduler');
    process.kill(pid, 'SIGKILL');
    const { cause, exitCode } = await h.first('completed', container);
    expect([cause, exitCode]).toEqual([undefined, 137]);
  });

  test('a disruption budget that refuses evictions does not hold up a release', async () => {
    const h = await k.attach();
    const { container } = await running(h);
    const budgets = '/apis/policy/v1/namespaces/herdwick-apps/poddisruptionbudgets';
    const spec = { minAvailable: 1, selector: { matchLabels: { 'herdwick/role': 'web' } } };
    await k.api('POST', budgets, { metadata: { name: 'web' }, spec });
    onTestFinished(() => k.api('DELETE', budgets));
    await expect(evict(container)).rejects.toMatchObject({ status: 429 });
    h.release(container, 60_000);
    expect((await h.first('completed', container)).exitCode).toBe(143);
  });

  test.each([
    ['ignores SIGTERM', `trap '' TERM; ${SLEEPER}`, 1000, 137, true],
    ['leaves a child that does', `(trap '' TERM; ${SLEEPER}) & wait`, 1000, 137, true],
    ['ends in time', POLITE, 60_000, 0, false],
    [
      'gets SIGKILL from elsewhere',
      POLITE.replace('exit 0', () => 'kill -9 $$'),
      60_000,
      137,
      false,
    ],
  ])('a released container that %s says if it was killed', async (_, command, grace, ...told) => {
    const h = await k.attach();
    const { container } = await running(h, command);
    h.release(container, grace);
    const { exitCode, killed } = await h.first('completed', container);
    expect([exitCode, killed]).toEqual(told);
  });

  test('OOMKilled is out of memory', async () => {
    const h = await k.attach();
    const { container, host } = await running(h);
    await k.node(host).oomKill(container);
    expect(await h.first('completed')).toMatchObject({ cause: 'out-of-memory', exitCode: 137 });
  });

  test.each([
    ['OutOfcpu', 'preempted'],
    ['Evicted', 'preempted'],
    ['NodeShutdown', 'preempted'],
    ['UnexpectedAdmissionError', 'start-failed'],
  ])('a pod that its kubelet refuses with %s is %s', async (reason, cause) => {
    const h = await k.attach();
    k.node('node-1').refuseNext(reason, 'No.');
    h.request({ hosts: ['node-1'], relax: false });
    expect(await h.first('completed')).toMatchObject({ cause, message: `${reason}: No.` });
  });

  test('an image that cannot be pulled is a reason to wait, and then a failed start', async () => {
    const h = await k.attach({ timing: { faultMs: 2000, pulls: 2 } });
    const held = await h.grant();
    h.request({ image: 'missing.invalid/shop:1' });
    await expect.poll(() => waitOf(h)).toMatch(/Image.*missing\.invalid\/shop:1/);
    const { cause, message } = await h.first('completed');
    expect([cause, message]).toEqual(['start-failed', expect.stringMatching(/after 2s.*shop:1/)]);
    // Waiting for its launch is no fault, however long.
    await expect.poll(() => k.names()).toEqual([held.container]);
    expect(h.run.isLive(held.container)).toBe(true);
  });

  test("a user's init container that fails is named", async () => {
    const h = await k.attach();
    const check = { name: 'check', image: 'a', command: ['sh', '-c', 'exit 3'] };
    h.request(withPod({ initContainers: [check] }));
    const { cause, message } = await h.first('completed');
    expect([cause, message]).toEqual(['start-failed', expect.stringMatching(/check .* code 3/)]);
  });

  test("a container ends with its command, and a user's other container is then stopped", async () => {
    const h = await k.attach();
    const proxy = { name: 'proxy', image: 'a', command: ['sleep', '600'] };
    await h.start('exit 0', {}, withPod({ containers: [proxy] }));
    expect((await h.first('completed')).exitCode).toBe(0);
    h.run.stored(h.events);
    await expect.poll(() => k.names()).toEqual([]);
  });

  test('a lost node is unusable, and its pods are given up without waiting for them to go', async () => {
    const h = await k.attach({ timing: { lostAfterMs: 1000 } });
    const there = { hosts: ['node-3'], relax: false };
    const [tainted, released, untouched] = await Promise.all(
      [1, 2, 3].map(async () => (await running(h, SLEEPER, {}, there)).container),
    );
    const ready = (status) => ({ status: { conditions: [{ type: 'Ready', status }] } });
    k.node('node-3').pause();
    onTestFinished(() => k.node('node-3').resume());
    await k.patchNode('node-3/status', ready('Unknown'), ready('True'));
    await expect
      .poll(() => h.all('hosts').at(-1).hosts)
      .toEqual([{ host: 'node-3', usable: false }]);

    await mark(tainted, 'DeletionByTaintManager');
    await k.api('DELETE', `${APPS}/pods/${tainted}`);
    expect((await h.first('completed', tainted)).cause).toBe('host-lost');
    h.release(released, 1000);
    expect((await h.first('completed', released)).cause).toBe('host-lost');
    expect([(await k.names()).length, h.run.isLive(untouched)]).toEqual([3, true]);
  });

  test('an ended pod and its Secrets go once the ending is stored, and its output stays', async () => {
    const h = await k.attach();
    const container = await h.start('cat a; exit 3', { files: [{ path: 'a', text: 'é\n' }] });
    await h.first('completed', container);
    await h.inventory();
    expect([await k.names(), (await k.names('secrets')).length]).toEqual([[container], 2]);
    h.run.stored(h.events);
    await expect.poll(() => k.names()).toEqual([]);
    expect([await k.names('secrets'), await h.output(container)]).toEqual([[], 'é\n']);
  });

  test('a run that the functions do not know keeps what runs, and nothing else', async () => {
    const open = k.drivers();
    const old = new Harness(await open());
    const { container, pid } = await running(old);
    await old.grant();
    await old.first('completed', await old.start('true'));
    old.request({ label: 'none' });
    await expect.poll(() => k.names()).toHaveLength(4);
    await old.driver.close();

    new Harness(await open(), old.ref).run.detach();
    await expect.poll(() => k.names()).toEqual([container]);
    expect([isAlive(pid), (await k.names('secrets')).length]).toEqual([true, 1]);
    process.kill(pid);
    await expect.poll(async () => [await k.names(), await k.names('secrets')]).toEqual([[], []]);
  });

  test("a release reaches a shell's children, and waits for them", async () => {
    const h = await k.attach();
    const server = `trap 'sleep 0.5; echo drained; exit' TERM; echo $$; while :; do sleep 0.1; done`;
    const { container } = await running(h, 'sh -c "$SERVER" 2>&-; true', {
      env: { SERVER: server },
    });
    h.release(container, 60_000);
    await h.first('completed', container);
    await expect.poll(() => h.output(container)).toMatch(/\ndrained\n$/);
  });
});
