import { expect, test } from 'vitest';
import { readSpecFile } from '../../lib/spec/read/file.ts';
import { formatSpec, parseSpec } from '../../lib/spec/schema/parse.ts';
import { app, refusal } from './helpers.ts';

const withPod = (pod) => parseSpec(app({ kubernetes: { pod } }));

test("a pod's values keep their YAML types, unlike the rest of a spec", () => {
  const text = `
name: shop
kubernetes:
  pod:
    metadata: { labels: { version: '1.10' } }
    spec: { hostNetwork: true, priority: 5, dnsPolicy: ~ }
roles:
  web:
    command: serve
    env: { VERSION: 1.10 }
    kubernetes: { pod: { securityContext: { runAsUser: 1000 } } }`;
  const { spec } = readSpecFile(text, 'shop.yaml');
  expect(spec.kubernetes.pod).toEqual({
    metadata: { labels: { version: '1.10' } },
    spec: { hostNetwork: true, priority: 5, dnsPolicy: null },
  });
  expect(spec.roles.web.kubernetes.pod).toEqual({ spec: { securityContext: { runAsUser: 1000 } } });
  expect(spec.roles.web.env.VERSION).toBe('1.10');
  expect(parseSpec(formatSpec(spec))).toEqual(spec);
});

test('a whole manifest may be pasted in', () => {
  const spec = { nodeSelector: { disk: 'ssd' } };
  expect(withPod({ apiVersion: 'v1', kind: 'Pod', spec })).toEqual(withPod(spec));
});

test.each([
  [{ restartPolicy: 'Always' }, /spec\.restartPolicy.*role's restart/],
  [{ metadata: { name: 'mine' } }, /metadata\.name.*names each pod/],
  [{ containers: [{ image: 'a' }] }, /containers.*image.*role's image/],
  [{ containers: [{ name: 'main', args: [] }] }, /args.*role's command/],
  [{ spec: { hostPID: true }, nodeSelector: {} }, /nodeSelector/],
  [{ spec: 'none' }, /must be a map/],
])('%j is refused', (pod, words) => {
  expect(refusal(() => withPod(pod)).message).toMatch(words);
});

test('another container may have its own image', () => {
  const containers = [{ name: 'proxy', image: 'envoy' }];
  expect(withPod({ containers }).roles.web.kubernetes.pod.spec).toEqual({ containers });
});
