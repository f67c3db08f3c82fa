import { expect, test } from 'vitest';
import { parseSpec } from '../../lib/spec/schema/parse.ts';
import { revise } from '../../lib/state/actions/revise.ts';
import { State } from '../../lib/state/model/state.ts';
import { rehearse } from '../../lib/state/steps/decide.ts';

const WAYS = {
  variable: (name) => ({
    containers: [{ env: [{ name: 'A', valueFrom: { secretKeyRef: { name, key: 'k' } } }] }],
  }),
  variables: (name) => ({ initContainers: [{ name: 'i', envFrom: [{ secretRef: { name } }] }] }),
  volume: (secretName) => ({ volumes: [{ name: 'v', secret: { secretName } }] }),
  projection: (name) => ({
    volumes: [{ name: 'v', projected: { sources: [{ secret: { name } }] } }],
  }),
  'CSI login': (name) => ({ volumes: [{ name: 'v', csi: { nodePublishSecretRef: { name } } }] }),
};

function apply(fields, role = {}) {
  const spec = parseSpec({ name: 'shop', ...fields, roles: { web: { command: 'x', ...role } } });
  return rehearse(State.EMPTY, revise({ spec, run: 'r' }), 0).result.action;
}

test.each(Object.entries(WAYS))(
  "a pod's %s comes only from a Secret of its app's",
  (_, podWith) => {
    const naming = (name) => ({ kubernetes: { pod: podWith(name) } });
    for (const name of ['shop.db', 'shared.ca']) expect(apply(naming(name))).toBe('create');
    for (const name of ['bank.db', 'shop-db', 'shop', 'bank-web-0-0123456789ab-0123456789']) {
      expect(() => apply(naming(name))).toThrow(/Name it shop.NAME/);
      expect(() => apply({}, naming(name))).toThrow(/Name it shop.NAME/);
    }
  },
);

test('a login to a registry may have any name', () => {
  expect(apply({ kubernetes: { pod: { imagePullSecrets: [{ name: 'hub' }] } } })).toBe('create');
});
