// What can go wrong between the driver and a real API server.
import { expect, test } from 'vitest';
import { MAX_CALLS } from '../../../lib/drivers/kubernetes/api/transport.ts';
import { podName } from '../../../lib/drivers/kubernetes/names.ts';
import { KUBERNETES } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { Harness } from '../contract/harness.ts';
import { APPS, running, SharedKubernetes, waitOf } from './cluster.ts';
import { lineTo } from './line.ts';

const NOWHERE = { hosts: ['nowhere'], relax: false };
const event = (type, object) => `${JSON.stringify({ type, object })}\n`;

describeWith(KUBERNETES, 'Kubernetes', () => {
  const k = new SharedKubernetes();

  async function overLine(timing = {}) {
    const line = await lineTo(k.cluster);
    return { line, h: await k.attach({ env: line.env, timing }) };
  }

  const bind = (name, node) =>
    k.api('POST', `${APPS}/pods/${name}/binding`, { metadata: { name }, target: { name: node } });

  test('a server that goes silent fails the check, and nothing is missed on its return', async () => {
    const { line, h } = await overLine();
    const { container, pid } = await running(h);
    await h.driver.checkRm();
    for (const watch of line.all('WATCH pods')) watch.muted = true;
    line.before = () => new Promise(() => {});
    process.kill(pid, 'SIGKILL');
    await expect(h.driver.checkRm()).rejects.toThrow(/Kubernetes at http.*no answer in time/);
    await expect.poll(() => h.all('waiting').at(-1)?.reason).toContain('cannot watch');
    const [chunk] = await h.logs([{ container, stream: 'stdout', offset: 1 }]);
    expect(chunk).toMatchObject({ offset: 1, fault: expect.stringContaining('no answer in time') });

    line.before = () => {};
    await h.driver.checkRm();
    expect((await h.first('completed', container)).exitCode).toBe(137);
    await h.driver.checkRm();
  });

  test('a watch that ends is resumed where it was, with no list and nothing missed', async () => {
    const { line, h } = await overLine();
    const { container, pid } = await running(h);
    const letGo = line.hold('WATCH pods');
    line.all('WATCH pods')[0].reply.end();
    await expect.poll(() => line.all('WATCH pods')).toHaveLength(2);
    process.kill(pid, 'SIGKILL');
    await expect.poll(async () => (await k.pod(container)).status.phase).toBe('Failed');
    letGo();
    expect((await h.first('completed', container)).exitCode).toBe(137);
    expect(line.all('GET pods')).toHaveLength(1);
  });

  test('a watch that hangs is given up', async () => {
    const { line, h } = await overLine({ watchMs: 2000 });
    const { container, pid } = await running(h);
    const seen = line.all('WATCH pods').length;
    await expect.poll(() => line.all('WATCH pods')[seen]?.status).toBe(200);
    line.all('WATCH pods')[seen].muted = true;
    process.kill(pid, 'SIGKILL');
    expect((await h.first('completed', container)).exitCode).toBe(137);
  });

  test('a bookmark moves the place from which a watch resumes', async () => {
    const { line } = await overLine();
    await expect.poll(() => line.all('WATCH pods')[0]?.status).toBe(200);
    await k.api('POST', `${APPS}/configmaps`, { metadata: { generateName: 'later-' } });
    const { resourceVersion } = (await k.api('GET', `${APPS}/configmaps`)).metadata;
    const [first] = line.all('WATCH pods');
    first.reply.end(event('BOOKMARK', { metadata: { resourceVersion } }));
    await expect
      .poll(() => line.all('WATCH pods')[1]?.query.get('resourceVersion'))
      .toBe(resourceVersion);
    expect(first.query.get('allowWatchBookmarks')).toBe('true');
    expect(first.query.get('resourceVersion')).not.toBe(resourceVersion);
  });

  test('after 410 Gone, a list finds the pods that went, even one whose name came back', async () => {
    const { line, h } = await overLine();
    const [kept, deleted, replaced] = [await running(h), await running(h), await running(h)];
    const [watch] = line.all('WATCH pods');
    watch.muted = true;
    const { metadata, spec } = await k.pod(replaced.container);
    for (const { container } of [deleted, replaced]) {
      await k.api('DELETE', `${APPS}/pods/${container}?gracePeriodSeconds=0`);
    }
    const { name, labels, annotations } = metadata;
    await k.api('POST', `${APPS}/pods`, { metadata: { name, labels, annotations }, spec });
    watch.reply.end(event('ERROR', { kind: 'Status', code: 410, message: 'too old' }));

    for (const { container } of [deleted, replaced]) {
      expect((await h.first('completed', container)).cause).toBe('preempted');
    }
    expect(await h.inventory()).toMatchObject([{ container: kept.container }]);
    h.run.stored(h.events);
    await expect.poll(() => k.names()).toEqual([kept.container]);
    expect([h.all('completed').length, h.warnings]).toEqual([2, []]);
  });

  test('an outage is reported, and ends no container', async () => {
    const h = await k.attach();
    const { container } = await running(h);
    const restarted = k.cluster.restartApiServer();
    await expect.poll(() => h.warnings.join()).toContain('cannot watch Kubernetes');
    expect(h.all('waiting').at(-1).reason).toContain('cannot watch Kubernetes');
    const request = h.request();
    await restarted;
    await h.first('allocated', request);
    await expect.poll(() => h.all('waiting').at(-1).reason).toBeUndefined();
    expect([h.all('completed'), h.run.isLive(container)]).toEqual([[], true]);
  });

  test('an escalation deletes the pod and makes another', async () => {
    const h = await k.attach();
    const first = h.request(NOWHERE);
    await expect.poll(() => waitOf(h)).toMatch(/not placed its pod: 0\/3 nodes are available/);
    h.run.execute({ type: 'cancel', request: first });
    const { container } = await h.grant({ hosts: ['nowhere'], relax: true });
    await expect.poll(() => k.names()).toEqual([container]);
    expect([h.all('allocated', first), h.all('completed')]).toEqual([[], []]);
  });

  test('a pod that is bound while its deletion is on the way is kept, and reported', async () => {
    const { line, h } = await overLine();
    const request = h.request({ kubernetes: { pod: { spec: { schedulerName: 'none' } } } });
    const { name, uid } = (await k.onlyPod()).metadata;
    const letGo = line.hold('DELETE pods');
    h.run.execute({ type: 'cancel', request });
    await expect.poll(() => line.all('DELETE pods')).toHaveLength(1);
    await bind(name, 'node-2');
    letGo();
    await expect.poll(() => line.all('DELETE pods')[0].status).toBe(409);
    expect(await h.first('allocated', request)).toMatchObject({ container: name, host: 'node-2' });
    const { metadata } = await k.pod(name);
    expect([metadata.uid, metadata.deletionTimestamp]).toEqual([uid, undefined]);
  });

  test('a pod whose making lost its reply is found, and not made twice', async () => {
    const { line, h } = await overLine();
    await expect.poll(() => line.all('WATCH pods')[0]?.status).toBe(200);
    const [watch] = line.all('WATCH pods');
    watch.muted = true;
    line.before = (call) => (call.muted = call === line.all('POST pods')[0]);
    const request = h.request();
    await expect.poll(() => line.all('POST pods').map(({ status }) => status)).toEqual([201, 409]);
    await expect.poll(() => line.all('GET pods')[1]?.status).toBe(200);
    watch.reply.end();
    const { container } = await h.first('allocated', request);
    expect([await k.names(), line.all('POST pods').length]).toEqual([[container], 2]);
  });

  test('a pod that is made only after its run has ended is removed', async () => {
    const h = await k.attach();
    h.driver.tidy(async (runs) => runs, expect.unreachable);
    h.request(NOWHERE);
    const { metadata, spec } = await k.onlyPod();
    h.run.detach();
    await expect.poll(() => k.names()).toEqual([]);
    const { name, labels, annotations } = metadata;
    await k.api('POST', `${APPS}/pods`, { metadata: { name, labels, annotations }, spec });
    await expect.poll(() => k.names()).toEqual([]);
  });

  test('a late pod of a run that the driver never knew goes once the functions say that it is over', async () => {
    const open = k.drivers();
    const [driver, stranger] = [await open(), await open({ store: 'another' })];
    const asked: string[] = [];
    driver.tidy(async (runs) => {
      asked.push(...runs.map(({ run }) => run));
      if (runs.length > 0 && asked.length === 1) throw new Error('The functions are away.');
      return runs.filter(({ run }) => run === 'over');
    }, expect.unreachable);

    const replaced = await open();
    new Harness(stranger, { app: 'other', run: 'foreign' }).request(NOWHERE);
    new Harness(replaced, { app: 'mill', run: 'live' }).request(NOWHERE);
    await expect.poll(() => asked.length).toBeGreaterThan(1);
    const kept = async () => (await k.names()).map((name) => name.split('-')[0]).sort();
    await expect.poll(kept).toEqual(['mill', 'other']);

    new Harness(replaced, { app: 'shop', run: 'over' }).request(NOWHERE);
    await expect.poll(() => asked).toContain('over');
    await replaced.close();
    await expect.poll(kept).toEqual(['mill', 'other']);
    expect(asked).not.toContain('foreign');
  });

  test('pods that are not ours are left alone, whatever their name or labels', async () => {
    const h = await k.attach();
    const { container } = await running(h);
    const { labels, annotations } = (await k.pod(container)).metadata;
    const spec = { schedulerName: 'none', containers: [{ name: 'a', image: 'a' }] };
    const taken = podName(h.ref, 'web-0', 'squatted');
    const strangers = [{ name: 'copy', labels, annotations }, { name: taken }];
    for (const metadata of strangers) await k.api('POST', `${APPS}/pods`, { metadata, spec });

    h.request({ request: 'squatted' });
    await expect.poll(() => waitOf(h)).toContain(`${taken} that is not Herdwick's`);
    for (const { name } of strangers) h.release(name, 0);
    for (const { name } of strangers) await h.first('completed', name);
    h.run.execute({ type: 'finish', state: 'stopped', diagnostics: '' });
    await h.first('rm-ended');
    await expect.poll(() => k.names()).toEqual(['copy', taken]);
  });

  test("another deployment's pods are not inherited", async () => {
    const open = k.drivers();
    const h = new Harness(await open());
    await h.grant();
    expect((await open()).inherited()).toEqual([h.ref]);
    expect((await open({ owner: 'others' })).inherited()).toEqual([]);
    const rotated = await open({ owner: 'others', previousOwners: ['tests'] });
    expect(rotated.inherited()).toEqual([h.ref]);
    expect((await open({ cluster: 'other' })).inherited()).toEqual([]);
  });

  test('429 is waited out, and calls in flight are capped', async () => {
    const { line, h } = await overLine();
    line.before = ({ kind, reply }) => {
      if (kind !== 'POST pods') return;
      reply.writeHead(429, { 'retry-after': '1' }).end('{"message":"too many requests"}');
    };
    h.request(NOWHERE);
    await expect.poll(() => line.all('POST pods').length).toBeGreaterThan(1);
    const [first, second] = line.all('POST pods');
    expect(second.at - first.at).toBeGreaterThan(900);
    expect(waitOf(h)).toContain('too many requests');

    const letGo = line.hold('POST pods');
    for (let n = 0; n < 79; n++) h.request({ ...NOWHERE, role: `role-${n % 4}` });
    const open = () => line.all('POST pods').filter(({ reply }) => !reply.headersSent);
    await expect.poll(() => open().length).toBe(MAX_CALLS);
    await expect.poll(() => h.all('waiting').length).toBeGreaterThan(0);
    expect(open()).toHaveLength(MAX_CALLS);
    letGo();
    await expect.poll(() => k.names()).toHaveLength(80);
  });

  test('a role whose pods are refused says why, and holds up no other', async () => {
    const h = await k.attach();
    const kubernetes = { pod: { spec: { nodeSelecter: {} } } };
    for (let n = 0; n < 50; n++) h.request({ role: 'typo', kubernetes });
    await h.grant();
    await expect.poll(() => waitOf(h, 'typo')).toContain('unknown field "spec.nodeSelecter"');
  });

  test('a new driver takes up waiting pods, and withdraws those that nobody asks for', async () => {
    const open = k.drivers();
    const old = new Harness(await open());
    const hosts = ['node-1', 'node-2', 'node-3'];
    old.run.execute({ type: 'blacklist', hosts });
    const [kept] = [old.request(), old.request()];
    await expect.poll(() => k.names()).toHaveLength(2);
    await old.driver.close();
    const name = podName(old.ref, 'web-0', kept);
    const { uid } = (await k.pod(name)).metadata;

    const h = new Harness(await open(), old.ref);
    h.request({ request: kept });
    await h.inventory();
    h.run.execute({ type: 'blacklist', hosts });
    h.run.retainRequests(new Set([kept]));
    expect((await k.onlyPod()).metadata.uid).toBe(uid);
    h.run.execute({ type: 'blacklist', hosts: hosts.slice(1) });
    expect(await h.first('allocated', kept)).toMatchObject({ container: name, host: 'node-1' });
  });

  test("a replaced driver leaves its successor's pods alone, unless the functions still answer it", async () => {
    const open = k.drivers();
    const [old, h] = [new Harness(await open()), new Harness(await open())];
    old.run.retainRequests(new Set());
    h.request(NOWHERE);
    const { uid } = (await k.onlyPod()).metadata;
    await expect.poll(() => waitOf(old)).toContain('not placed');
    expect((await k.onlyPod()).metadata.uid).toBe(uid);
    await h.driver.close();
    old.run.observe({});
    await expect.poll(() => k.names()).toEqual([]);
  });

  test('a watch that is ahead of the server, as after a restore of etcd, is begun afresh', async () => {
    const { line, h } = await overLine();
    await expect.poll(() => line.all('WATCH pods')[0]?.status).toBe(200);
    line
      .all('WATCH pods')[0]
      .reply.end(event('BOOKMARK', { metadata: { resourceVersion: '99999999' } }));
    await expect.poll(() => line.all('WATCH pods')[1]?.status).toBe(200);
    expect((await h.first('completed', await h.start('exit 3'))).exitCode).toBe(3);
  });

  test('a waiting pod that somebody deletes is made again', async () => {
    const h = await k.attach();
    h.request(NOWHERE);
    const { name, uid } = (await k.onlyPod()).metadata;
    await k.api('DELETE', `${APPS}/pods/${name}`);
    expect((await k.onlyPod()).metadata.uid).not.toBe(uid);
    expect(h.all('completed')).toEqual([]);
  });
});
