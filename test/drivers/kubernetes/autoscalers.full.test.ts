// Pods that Karpenter would add a node for, on the real scheduler. The tests add the nodes themselves.
import { expect, onTestFinished, test } from 'vitest';
import { KUBERNETES } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { APPS, isProvisionable, SharedKubernetes, waitOf } from './cluster.ts';
import { lineTo } from './line.ts';

const kind = (type) => ({
  'karpenter.sh/nodepool': 'default',
  'node.kubernetes.io/instance-type': type,
  'topology.kubernetes.io/zone': 'a',
});

describeWith(KUBERNETES, 'Kubernetes', () => {
  const k = new SharedKubernetes({ nodes: 0 });
  const pending = async () => (await k.list()).filter(({ spec }) => !spec.nodeName);
  const provisionable = async () => (await pending()).map(isProvisionable);
  const add = (name, labels) => k.addNodeForTest(name, { labels, inert: true });
  const hostOf = async (h, request) => (await h.first('allocated', request)).host;

  test('a pod that finds no room off the blacklist gets a new node, and never a barred one', async () => {
    await add('system', {});
    await add('bad', kind('small'));
    await add('twin', kind('small'));
    const h = await k.attach();
    h.run.execute({ type: 'blacklist', hosts: ['bad', 'system', 'long-gone'] });
    expect(await hostOf(h, h.request({ vcores: 40 }))).toBe('twin');

    const request = h.request({ vcores: 40 });
    await expect.poll(provisionable).toEqual([true]);
    await add('new', kind('large'));
    expect(await hostOf(h, request)).toBe('new');
  });

  /** Gives the cluster Karpenter's API, and none of its nodes. */
  async function installKarpenter() {
    const definitions = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
    const name = 'nodepools.karpenter.sh';
    const schema = { openAPIV3Schema: { type: 'object' } };
    const status = () =>
      k.api('GET', '/apis/karpenter.sh').then(
        () => 200,
        (error) => error.status,
      );
    await k.api('POST', definitions, {
      metadata: { name },
      spec: {
        group: 'karpenter.sh',
        scope: 'Cluster',
        names: { kind: 'NodePool', plural: 'nodepools' },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    });
    onTestFinished(async () => {
      await k.api('DELETE', `${definitions}/${name}`);
      await expect.poll(status).toBe(404);
    });
    await expect.poll(status).toBe(200);
  }

  test('a pool at zero grows for a pod that finds no room off the blacklist', async () => {
    await add('system', {});
    await installKarpenter();
    const h = await k.attach();
    h.run.execute({ type: 'blacklist', hosts: ['system'] });
    const request = h.request();
    await expect.poll(provisionable).toEqual([true]);
    await add('new', kind('small'));
    expect(await hostOf(h, request)).toBe('new');
  });

  test('an instance that has given up on its last host gets a new node', async () => {
    await k.addNodeForTest('full', { capacity: { cpu: '500m' }, inert: true });
    await installKarpenter();
    const h = await k.attach();
    const request = h.request({ hosts: ['full'], relax: true });
    await expect.poll(provisionable).toEqual([true]);
    await add('new', kind('small'));
    expect(await hostOf(h, request)).toBe('new');
  });

  test('a failed look for Karpenter is repeated, and then one answer serves every pod', async () => {
    await k.addNodeForTest('full', { capacity: { cpu: '500m' }, inert: true });
    await installKarpenter();
    const line = await lineTo(k.cluster);
    const looks = () => line.all('GET karpenter');
    line.before = (call) => call === looks()[0] && call.reply.writeHead(503).end();
    const h = await k.attach({ env: line.env });
    for (let n = 0; n < 3; n++) h.request({ hosts: ['full'], relax: true });
    await expect.poll(provisionable).toEqual([true, true, true]);
    expect(looks()).toHaveLength(2);
  });

  test('with no Karpenter, a preferred host is taken', async () => {
    for (const name of ['one', 'two', 'three']) await add(name, {});
    const h = await k.attach();
    for (let n = 0; n < 3; n++) {
      expect(await hostOf(h, h.request({ hosts: ['two'], relax: true }))).toBe('two');
    }
  });

  test('fractions of a core fit a node that has less than one to give', async () => {
    await k.addNodeForTest('small', { capacity: { cpu: '940m' }, inert: true });
    const h = await k.attach();
    expect((await h.first('hosts')).max.vcores).toBe(1);
    for (const vcores of [0.5, 0.439, 0.001]) {
      expect(await h.first('allocated', h.request({ vcores }))).toMatchObject({ vcores });
    }
    h.request({ role: 'late', vcores: 0.001 });
    await expect.poll(() => waitOf(h, 'late')).toContain('Insufficient cpu');
  });

  test('a new node of the same kind as a barred one is found in time', async () => {
    await add('bad', kind('small'));
    const h = await k.attach({ timing: { byKindMs: 2000 } });
    const request = h.request({ avoid: ['bad'] });
    await expect.poll(provisionable).toEqual([true]);
    await add('twin', kind('small'));
    expect(await hostOf(h, request)).toBe('twin');
  });

  test('a spread role gets one pod a node, also when it was not spread for a while', async () => {
    await add('one', kind('small'));
    const h = await k.attach();
    const spread = { spread: true };
    const { container } = await h.first('allocated', h.request(spread));
    const second = h.request(spread);
    await expect.poll(provisionable).toEqual([true]);
    expect(await hostOf(h, h.request({ ...spread, role: 'other' }))).toBe('one');
    h.run.execute({ type: 'cancel', request: second });
    await expect.poll(pending).toEqual([]);

    expect(await hostOf(h, h.request())).toBe('one');
    await k.api('DELETE', `${APPS}/pods/${container}?gracePeriodSeconds=0`);
    await h.first('completed', container);
    const third = h.request(spread);
    await expect.poll(provisionable).toEqual([true]);
    await add('two', kind('large'));
    expect(await hostOf(h, third)).toBe('two');
  });
});
