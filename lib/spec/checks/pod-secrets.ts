// A pod may name any Secret of its namespace, which all apps of a cluster share. So a spec's
// `kubernetes.pod` is held to those that are named for its app. No app's name has a dot, and nor
// have the Secrets that the driver makes.
import { isMap } from '../schema/collections.ts';
import type { Spec } from '../spec.ts';
import type { Path, SpecIssue } from '../spec-error.ts';
import { quote } from '../wording.ts';

const SHARED = 'shared';

/**
 * Their `name` is a Secret's. `imagePullSecrets` is not among them, as no container can read it.
 */
const REFERENCE = /^secret$|^secretKeyRef$|[sS]ecretRef$/;

/**
 * Returns the first use of a Secret that may be another app's. Parsing does not check this: the core
 * does, whenever a spec is to run, so that a rollback is held to it too.
 */
export function foreignSecretIn({ name: app, kubernetes, roles }: Spec): SpecIssue | undefined {
  const named = [
    ...secretsIn(kubernetes?.pod.spec, ['kubernetes', 'pod', 'spec']),
    ...Object.entries(roles).flatMap(([role, { kubernetes }]) => [
      ...secretsIn(kubernetes?.pod.spec, ['roles', role, 'kubernetes', 'pod', 'spec']),
    ]),
  ];
  for (const [name, path] of named) {
    if ([app, SHARED].some((owner) => name.startsWith(`${owner}.`))) continue;
    const message =
      `A pod of ${app} cannot use the Secret ${quote(name)}, which may be another app's. ` +
      `Name it ${app}.NAME, or ${SHARED}.NAME if every app may have it.`;
    return { path, message };
  }
}

function* secretsIn(value: unknown, path: Path): Generator<[name: string, Path]> {
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* secretsIn(item, [...path, index]);
  }
  if (!isMap(value)) return;
  for (const [key, field] of Object.entries(value)) {
    const names = key === 'secretName' || (key === 'name' && REFERENCE.test(String(path.at(-1))));
    if (names && typeof field === 'string') yield [field, [...path, key]];
    else yield* secretsIn(field, [...path, key]);
  }
}
