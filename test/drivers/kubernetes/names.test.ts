import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { manifestOf } from '../../../lib/drivers/kubernetes/manifest.ts';
import {
  clusterLabel,
  LABEL,
  podName,
  secretNames,
  serviceName,
  termsOf,
} from '../../../lib/drivers/kubernetes/names.ts';
import { portsFor } from '../../../lib/drivers/kubernetes/ports.ts';
import { clusterDomain, namingOf } from '../../../lib/drivers/kubernetes/stable-names.ts';
import { RmEvent } from '../../../lib/protocol/rm.ts';
import { requestsOf, SEED, specs } from './names.ts';

const DNS_LABEL = /^(?=.{1,63}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const SERVICE_NAME = /^(?=.{1,63}$)[a-z]([-a-z0-9]*[a-z0-9])?$/;
const SECRET_NAME = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;
const LABEL_VALUE = /^(?=.{1,63}$)[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$/;
const OPEN = { hosts: [], relax: true, memoryMb: 64, vcores: 1 };

const siteOf = (cluster: string) => ({
  ...{ namespace: 'n'.repeat(63), domain: 'cluster.local', defaultImage: 'a' },
  labels: { [LABEL.cluster]: clusterLabel(cluster) },
});

function podsOf(spec, indexes) {
  const ref = { app: spec.name, run: 'run-1' };
  return requestsOf(spec, indexes).map((fields) => {
    const order = { request: { ...OPEN, ...fields }, avoided: [], named: true };
    const name = podName(ref, fields.instance, fields.request);
    const site = { ...siteOf(spec.cluster), nonce: () => '0123456789' };
    return JSON.parse(JSON.stringify(manifestOf(name, ref, order, site)));
  });
}

const countOf = (values: unknown[]) => new Set(values).size;

test('every valid spec gives valid names and labels, and no two instances share one', () => {
  const property = fc.property(specs, (spec) => {
    const pods = podsOf(spec, [0, 1, 49_999]);
    const own = pods.map((pod) => {
      const { name, labels } = pod.metadata;
      const { hostname, subdomain, containers } = pod.spec;
      const terms = termsOf(pod);
      const secrets = secretNames(terms);
      const { subPath } = containers[0].volumeMounts.at(-1);
      for (const each of [name, hostname]) expect(each).toMatch(DNS_LABEL);
      for (const each of secrets) expect(each).toMatch(SECRET_NAME);
      for (const each of Object.values(labels)) expect(each).toMatch(LABEL_VALUE);
      expect(subdomain).toMatch(SERVICE_NAME);
      expect(subPath).toMatch(/^[\w-]+\/[\w-]+$/);
      // A port's name could be only 15 lower-case characters, so none is given.
      expect(containers[0].ports).toEqual([{ containerPort: expect.any(Number) }]);
      const { stableName } = terms;
      RmEvent.parse({ ...OPEN, type: 'allocated', container: name, host: 'a', stableName });
      return [name, hostname, stableName, subPath, labels[LABEL.instance], ...secrets];
    });
    for (const at of own[0].keys()) expect(countOf(own.map((each) => each[at]))).toBe(pods.length);
    const roles = pods.map(({ metadata }) => metadata.labels[LABEL.role]);
    expect(countOf(roles)).toBe(Object.keys(spec.roles).length);
  });
  fc.assert(property, { seed: SEED, numRuns: 150 });
});

test('no two apps share a Service or a label', () => {
  const apps = [
    ...new Map(
      fc.sample(specs, { seed: SEED, numRuns: 200 }).map((spec) => [spec.name, spec]),
    ).values(),
  ];
  const pods = apps.map((spec) => podsOf({ ...spec, cluster: 'default' }, [0])[0]);
  expect(apps.length).toBeGreaterThan(50);
  expect(countOf(pods.map(({ spec }) => spec.subdomain))).toBe(apps.length);
  expect(countOf(pods.map(({ metadata }) => metadata.labels[LABEL.app]))).toBe(apps.length);
  expect(serviceName(siteOf('a').labels, 'shop')).not.toBe(serviceName(siteOf('b').labels, 'shop'));
});

// Running pods are recognised by these, and running programs hold the stable names.
test.each([
  ['shop', 'web-0', 'shop-web-0-274bb2f8aebf'],
  ['my_shop', 'a_b_-12', 'my-shop-a-b--12-f78414281b4c'],
  [
    `${'a'.repeat(49)}_b`,
    'web-0',
    'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-421923a4445d',
  ],
])("the name of %s's pod for %s never changes", (app, instance, name) => {
  expect(podName({ app, run: 'run-1' }, instance, 'request-1')).toBe(name);
});

test("a cluster's label and an instance's stable name never change", () => {
  expect(['default', 'east_'].map(clusterLabel)).toEqual(['default', 'east']);
  const site = { ...siteOf('default'), namespace: 'apps' };
  expect(['db-0', 'DB-0'].map((each) => namingOf(site, 'shop', each).stableName)).toEqual([
    'db-0.shop-32f5284202ad.apps.svc.cluster.local',
    'db-0-x666d21c22e49.shop-32f5284202ad.apps.svc.cluster.local',
  ]);
});

test.each([
  ['search herdwick.svc.cluster.local svc.cluster.local cluster.local', 'cluster.local'],
  ['nameserver 10.0.0.10\nsearch svc.svc.k8s.example. svc.k8s.example. corp\n', 'k8s.example'],
  ['search corp.example\n# svc.cluster.local', undefined],
])('the domain in %j is %s', (text, domain) => {
  const dir = mkdtempSync(join(tmpdir(), 'herdwick-resolver-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  writeFileSync(join(dir, 'resolv.conf'), text);
  expect(clusterDomain(join(dir, 'resolv.conf'))).toBe(domain);
});

test('ports are the same in every pod, and last ports give way only to fixed ones', () => {
  const portsOf = (pod, fields) => portsFor(pod, 'shop', { instance: 'db-0', ...fields });
  const { sql } = portsOf('a', { ports: ['sql'] });
  expect(portsOf('b', { ports: ['admin', 'sql'] }).sql).toBe(sql);
  const ports = ['sql', 'peer', 'constructor', { name: 'http', port: 21_000 }];
  const given = portsOf('c', { ports, lastPorts: { sql: 21_000, peer: 22_000, gone: 23_000 } });
  expect(given).toEqual({ sql, peer: 22_000, http: 21_000, constructor: expect.any(Number) });
  expect(portsOf('d', { ports: ['sql', { name: 'a', port: sql }] }).sql).not.toBe(sql);
});
