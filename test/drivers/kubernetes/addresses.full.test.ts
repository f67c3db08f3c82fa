// The names and ports that an instance keeps, as the real EndpointSlice controller and CoreDNS see them.
import { Resolver } from 'node:dns/promises';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { installFromConda } from '../../clusters/conda.ts';
import { Daemon } from '../../clusters/daemon.ts';
import { KUBERNETES } from '../../support/kubernetes.ts';
import { describeWith } from '../../support/prerequisite.ts';
import { Harness } from '../contract/harness.ts';
import { APPS, SharedKubernetes, SLEEPER } from './cluster.ts';
import { lineTo } from './line.ts';
import { requestsOf, SEED, specs } from './names.ts';
import { withdrawRight } from './rights.ts';

const DOMAIN = 'k8s.test';
const DNS_PORT = 15_353;
const DB = { role: 'db', instance: 'db-0', ports: ['sql'] };
const withPod = (spec) => ({ kubernetes: { pod: { spec } } });
const on = (host) => ({ hosts: [host], relax: false });
const runOf = (run) => ({ app: 'shop', run });

describeWith(KUBERNETES, 'Kubernetes', () => {
  const k = new SharedKubernetes({ controllers: ['endpointslice-controller'] });
  const services = () => k.names('services');

  async function finish(h: Harness) {
    h.run.execute({ type: 'finish', state: 'stopped', diagnostics: '' });
    await h.first('rm-ended');
  }

  /** Gives a function from a stable name to its addresses. */
  async function startCoreDns() {
    const { dir, kubeconfig, nodeAddress } = k.cluster;
    const prefix = await installFromConda('coredns', ['coredns=1.8.4'], {});
    const daemon = new Daemon('coredns', join(dir, 'coredns'));
    onTestFinished(() => daemon.end());
    const plugins = `bind ${nodeAddress}\nkubernetes ${DOMAIN} {\nkubeconfig ${kubeconfig} test\nttl 0\n}`;
    writeFileSync(join(daemon.dir, 'Corefile'), `${DOMAIN}:${DNS_PORT} {\n${plugins}\n}\n`);
    daemon.start({ argv: [join(prefix, 'bin/coredns')], env: {} });
    const resolver = new Resolver();
    resolver.setServers([`${nodeAddress}:${DNS_PORT}`]);
    return (name) => resolver.resolve4(`${name}.${DOMAIN}`).catch(({ code }) => code);
  }

  test('a name leads to the one pod of its instance, ready or not, across nodes and runs', async () => {
    const lookUp = await startCoreDns();
    // An EndpointSlice refuses a stand-in's loopback addresses. These are looked up, and never called.
    for (const name of ['doomed', 'spare']) {
      await k.cluster.addNode(name, { inert: true });
      onTestFinished(() => k.api('DELETE', `/api/v1/nodes/${name}`));
    }
    async function place(h: Harness, host, podIP, fields = {}) {
      const grant = await h.first('allocated', h.request({ ...DB, ...on(host), ...fields }));
      const status = { podIP, podIPs: [{ ip: podIP }] };
      await k.api('PATCH', `${APPS}/pods/${grant.container}/status`, { status });
      await expect.poll(() => lookUp(grant.stableName)).toEqual([podIP]);
      return grant;
    }
    const h = await k.attach();
    const first = await place(h, 'doomed', '192.0.2.1');
    const { stableName, ports } = first;
    expect(stableName).toMatch(/^db-0\.shop-\w+\.herdwick-apps\.svc$/);
    const twin = await place(h, 'spare', '192.0.2.2', { role: 'DB', instance: 'DB-0' });
    expect(await h.inventory()).toMatchObject([{ stableName }, { stableName: twin.stableName }]);

    h.launch(first.container, SLEEPER);
    const conditions = [{ type: 'Ready', status: 'Unknown' }];
    await k.api('PATCH', '/api/v1/nodes/doomed/status', { status: { conditions } });
    h.release(first.container, 1000);
    expect(await place(h, 'spare', '192.0.2.3')).toMatchObject({ stableName, ports });
    expect(await k.names()).toContain(first.container);

    await k.api('DELETE', `${APPS}/pods?gracePeriodSeconds=0`);
    await finish(h);
    expect(await services()).toEqual([]);
    const next = new Harness(h.driver, runOf('run-2'));
    expect(await place(next, 'spare', '192.0.2.4')).toMatchObject({ stableName, ports });
  });

  test('a program on a stand-in reaches its peer by name, also once that has moved', async () => {
    const h = await k.attach();
    const server = `require('net').createServer((peer) => peer.end(process.env.HERDWICK_ADDRESS + '\\n'))
      .listen(process.env.PORT_SQL, process.env.HERDWICK_ADDRESS)`;
    const serve = async (host) => {
      const container = await h.start([process.execPath, '-e', server], {}, { ...DB, ...on(host) });
      return h.all('allocated', container).at(-1);
    };
    const { container, address, stableName, ports } = await serve('node-1');
    const client = `setInterval(() => require('net').connect(${ports.sql}, '${stableName}')
      .on('data', (data) => process.stdout.write(data)).on('error', () => {}), 100)`;
    const caller = await h.start([process.execPath, '-e', client]);
    expect(await h.line(caller)).toBe(address);
    h.release(container, 0);
    await h.first('completed', container);
    const moved = await serve('node-2');
    await expect.poll(() => h.output(caller)).toContain(`${moved.address}\n`);
  });

  test('the API server takes the pods, Secrets and Services of specs with awkward names', async () => {
    const open = k.drivers();
    const roles = ['Web', 'web', 'a_b', 'a-b', '_', '-', '0', `_${'B'.repeat(61)}-`];
    const odd = Object.fromEntries(roles.map((role) => [role, { ports: ['A_b-'] }]));
    const longest = `a_${'b'.repeat(60)}-`;
    const sampled = fc.sample(specs, { seed: SEED, numRuns: 6 });
    for (const spec of [{ name: longest, cluster: longest, roles: odd }, ...sampled]) {
      const h = new Harness(await open({ cluster: spec.cluster }), {
        app: spec.name,
        run: 'run-1',
      });
      const launch = { data: true, files: [{ path: 'a', text: 'a' }] };
      const runs = requestsOf(spec, [10]).map(async (request) => {
        const container = await h.start('cp a "$HERDWICK_DATA"', launch, request);
        expect((await h.first('completed', container)).exitCode).toBe(0);
        return h.all('allocated', container)[0].stableName.toLowerCase();
      });
      expect(new Set(await Promise.all(runs)).size).toBe(runs.length);
      await finish(h);
    }
  });

  test.each([
    ['with no port', { ports: [] }],
    ['with its own host name', withPod({ hostname: 'mine' })],
    ['with its own subdomain', withPod({ subdomain: 'mine' })],
    ["that leaves the cluster's DNS out", withPod({ dnsPolicy: 'Default' })],
  ])('a pod %s has only its address, and no Service is made', async (_, fields) => {
    const h = await k.attach();
    const { address, stableName } = await h.grant({ ...DB, ...fields });
    expect([address, stableName]).toEqual([expect.stringMatching(/^127\./), undefined]);
    expect([await services(), h.warnings]).toEqual([[], []]);
  });

  test('a sidecar without the right warns once and gives addresses, until it has the right', async () => {
    const restore = await withdrawRight(k, 'get', 'services');

    const h = await k.attach({ timing: { serviceMs: 50 } });
    const other = new Harness(h.driver, { app: 'other', run: 'run-1' });
    const old = await h.start(SLEEPER, {}, DB);
    await h.first('started', old);
    expect((await other.grant(DB)).stableName).toBeUndefined();
    await finish(other);

    await restore();
    await expect.poll(services).toHaveLength(1);
    const { stableName } = await h.grant({ ...DB, instance: 'db-1' });
    expect((await h.inventory()).map((each) => each.stableName)).toEqual([undefined, stableName]);
    expect(stableName).toMatch(/^db-1\./);
    expect([...h.warnings, ...other.warnings]).toEqual([
      expect.stringContaining('create, get, list and delete services in herdwick-apps'),
    ]);
  });

  test('a call for the Service that fails is made again, and costs no pod its name', async () => {
    const line = await lineTo(k.cluster);
    const h = await k.attach({ env: line.env });
    line.before = (call) => (call.muted = call === line.all('POST services')[0]);
    const grants = await Promise.all([0, 1].map((n) => h.grant({ ...DB, instance: `db-${n}` })));
    expect(grants.map(({ stableName }) => stableName.split('.')[0])).toEqual(['db-0', 'db-1']);
    expect([line.all('POST services').length, h.warnings]).toEqual([1, []]);
  });

  test('a new driver keeps the names, makes a deleted Service again, and removes it last', async () => {
    const open = k.drivers({ timing: { serviceMs: 50 } });
    const old = new Harness(await open());
    const container = await old.start(`trap '' TERM; ${SLEEPER}`, {}, DB);
    const pid = Number(await old.line(container));
    const [{ stableName }] = await old.inventory();
    await old.driver.close();

    const h = new Harness(await open());
    expect(await h.inventory()).toMatchObject([{ container, stableName }]);
    await k.api('DELETE', `${APPS}/services`);
    await expect.poll(services).toEqual([stableName.split('.')[1]]);
    h.run.detach();
    await new Harness(h.driver, { app: 'other', run: 'run-1' }).grant();
    expect(await services()).toHaveLength(1);
    process.kill(pid, 'SIGKILL');
    await expect.poll(services).toEqual([]);
  });

  test("a run takes over the app's Service only when no other run's pod needs it", async () => {
    const h = await k.attach({ timing: { serviceMs: 50 } });
    const { container, stableName } = await h.grant(DB);
    const next = new Harness(h.driver, runOf('run-2'));
    expect((await next.grant(DB)).stableName).toBeUndefined();
    expect(next.warnings).toEqual([expect.stringContaining('another run, run-1')]);

    const holder = async () => (await k.list('services'))[0]?.metadata.annotations['herdwick/run'];
    h.release(container, 0);
    await expect.poll(holder).toBe('run-2');
    await expect.poll(async () => (await next.grant(DB)).stableName).toBe(stableName);
    await finish(h);
    await expect.poll(holder).toBe('run-2');
  });

  test('a Service that an ended run left is tidied away, and no other is', async () => {
    const open = k.drivers();
    for (const [app, owner] of [
      ['ended', 'tests'],
      ['idle', 'tests'],
      ['foreign', 'others'],
    ]) {
      const h = new Harness(await open({ owner }), { app, run: 'run-1' });
      await h.grant(DB);
      await h.driver.close();
    }
    await k.api('DELETE', `${APPS}/pods?gracePeriodSeconds=0`);
    const warnings = [];
    const ended = async (runs) => runs.filter(({ app }) => app !== 'idle');
    (await open()).tidy(ended, (text) => warnings.push(text));
    await expect
      .poll(async () => (await services()).map((name) => name.split('-')[0]))
      .toEqual(['foreign', 'idle']);
    expect(warnings).toEqual([]);
  });

  const ON_HOST = { ...DB, ...on('node-1'), ...withPod({ hostNetwork: true }) };

  test("on the host's network, last ports are kept unless another pod has them", async () => {
    const h = await k.attach({ timing: { portWaitMs: 200 } });
    const lastPorts = { sql: 23_456 };
    const { container, ports } = await h.grant({ ...ON_HOST, lastPorts });
    expect(ports).toEqual(lastPorts);
    expect((await k.pod(container)).spec.dnsPolicy).toBe('ClusterFirstWithHostNet');
    expect((await h.grant({ ...ON_HOST, instance: 'db-1', lastPorts })).ports).not.toEqual(ports);
  });

  test("on the host's network, a port that a program found in use is not given again", async () => {
    const h = await k.attach();
    const squatter = createServer().listen(0, k.node('node-1').address);
    onTestFinished(() => void squatter.close());
    await once(squatter, 'listening');
    const request = { ...ON_HOST, lastPorts: { sql: squatter.address().port } };
    const server = `require('net').createServer().listen(process.env.PORT_SQL, process.env.HERDWICK_ADDRESS, () => console.log('up'))`;
    const start = () => h.start([process.execPath, '-e', server], {}, request);
    expect((await h.first('completed', await start())).exitCode).toBe(1);
    expect(await h.line(await start())).toBe('up');
  });
});
