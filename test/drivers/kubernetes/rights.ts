import { expect, onTestFinished } from 'vitest';

const ROLE = '/apis/rbac.authorization.k8s.io/v1/namespaces/herdwick-apps/roles/herdwick-sidecar';

/**
 * Takes the sidecar's rule for a resource away until the test ends, and returns the way to give it
 * back sooner. Each change is awaited until the API server enforces it for `verb`.
 */
export async function withdrawRight(k, verb: string, resource: string) {
  const { rules } = await k.api('GET', ROLE);
  const spec = {
    user: 'system:serviceaccount:herdwick:sidecar',
    resourceAttributes: { verb, resource, namespace: 'herdwick-apps' },
  };
  const review = () =>
    k.api('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec });
  async function allow(allowed) {
    const kept = rules.filter(({ resources }) => allowed || resources[0] !== resource);
    await k.api('PATCH', ROLE, { rules: kept });
    await expect.poll(async () => (await review()).status.allowed).toBe(allowed);
  }
  onTestFinished(() => allow(true));
  await allow(false);
  return () => allow(true);
}
