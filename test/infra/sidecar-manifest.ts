// infra/kubernetes/sidecar.yaml, for the tests that apply and run it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { ROOT } from '../support/bin.ts';

export const OWN = '/api/v1/namespaces/herdwick';

/** A fresh copy, with the pod that its Deployment would make. */
export function readManifest() {
  const text = readFileSync(join(ROOT, 'infra/kubernetes/sidecar.yaml'), 'utf8');
  const [deployment, service] = parseAllDocuments(text).map((document) => document.toJS());
  const { metadata, spec } = structuredClone(deployment.spec.template);
  return { deployment, service, pod: { metadata: { ...metadata, name: 'sidecar' }, spec } };
}

export const flagOf = (args: string[], name: string): string =>
  args.find((arg) => arg.startsWith(`--${name}=`)).slice(`--${name}=`.length);

export const withFlags = (args: string[], values: Record<string, string>): string[] =>
  args.map((arg) =>
    arg.replace(/^--([\w-]+)=.*/, (all, name) =>
      name in values ? `--${name}=${values[name]}` : all,
    ),
  );
