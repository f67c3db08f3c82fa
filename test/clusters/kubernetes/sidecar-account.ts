import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { waitFor } from '../wait.ts';
import type { Api } from './api.ts';

const RIGHTS = join(import.meta.dirname, '../../../infra/kubernetes/rbac.yaml');
const TOKEN_LIFE_SECONDS = 30 * 24 * 3600;

export const APPS_NAMESPACE = 'herdwick-apps';

/** Applies the manifest that users apply, and gives a token of its service account. */
export async function createSidecarAccount(api: Api, signal?: AbortSignal): Promise<string> {
  for (const document of parseAllDocuments(readFileSync(RIGHTS, 'utf8'))) {
    const object = document.toJS();
    const { apiVersion, kind, metadata } = object;
    const group = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
    const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : '';
    await api.call('POST', `${group}${scope}/${kind.toLowerCase()}s`, object);
  }

  // The authorizer learns of roles and bindings a moment after they are stored.
  for (const resource of ['pods', 'nodes']) {
    const spec = {
      user: 'system:serviceaccount:herdwick:sidecar',
      resourceAttributes: { verb: 'list', resource, namespace: APPS_NAMESPACE },
    };
    const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    const allowed = async (): Promise<boolean> =>
      (await api.call<{ status: { allowed: boolean } }>('POST', path, { spec })).status.allowed;
    await waitFor(`the sidecar's right to list ${resource}`, allowed, { signal });
  }

  const { status } = await api.call<{ status: { token: string } }>(
    'POST',
    '/api/v1/namespaces/herdwick/serviceaccounts/sidecar/token',
    { spec: { expirationSeconds: TOKEN_LIFE_SECONDS } },
  );
  return status.token;
}
