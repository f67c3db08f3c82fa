// Variables that name themselves, as in `PATH: /x:$PATH`, and so extend what is inherited.
import { MAX_VARIABLE_BYTES } from '../schema/limits.ts';
import type { RoleSpec, Spec } from '../spec.ts';
import type { Path, SpecIssue } from '../spec-error.ts';

type Env = Record<string, string>;

/** Matches `$NAME` and `${NAME}`, but not the escaped `$${NAME}`. A name has only word characters. */
const mentionOf = (name: string): RegExp =>
  new RegExp(String.raw`(?<!\$)\$(?:${name}\b|\{${name}\})`);

/** Matches the start of a shell's other forms, such as `${NAME:-default}`. */
const operationOn = (name: string): RegExp => new RegExp(String.raw`(?<!\$)\$\{${name}[:+=?#%/-]`);

/**
 * Splits a value at each place where it names its own variable. One piece means that it never does.
 */
export function piecesOf(name: string, value: string): string[] {
  if (!value.includes('$') || !/^\w+$/.test(name) || operationOn(name).test(value)) return [value];
  return value.split(mentionOf(name));
}

/**
 * Returns the variable at which the role's extensions of the app's values, added up, exceed
 * `MAX_VARIABLE_BYTES`. Each mention repeats the app's value, so two short texts could make
 * gigabytes.
 */
export function overExtended(
  app: Pick<Spec, 'env'>,
  role: Pick<RoleSpec, 'env'>,
): string | undefined {
  let length = 0;
  return Object.entries(role.env).find(([name, value]) => {
    const outer = Object.hasOwn(app.env, name) ? app.env[name] : undefined;
    if (outer) length += (piecesOf(name, value).length - 1) * outer.length;
    return length > MAX_VARIABLE_BYTES;
  })?.[0];
}

/** Lays the role's `env` over the app's. A role's value that names itself extends the app's. */
export function mergedEnv(app: Pick<Spec, 'env'>, role: Pick<RoleSpec, 'env'>): Env {
  // Such a role is never launched, but a spec that was stored with one still has to be read.
  if (overExtended(app, role)) return { ...app.env, ...role.env };
  const own = Object.entries(role.env).map(([name, value]) => {
    const outer = Object.hasOwn(app.env, name) ? app.env[name] : undefined;
    if (outer === undefined) return [name, value];
    // The braces keep the name apart from whatever the role's value has next.
    return [name, piecesOf(name, value).join(piecesOf(name, outer).join(`\${${name}}`))];
  });
  return { ...app.env, ...Object.fromEntries(own) };
}

/** Refuses the forms that only a shell could fill in, which would otherwise stay as they are. */
export function* checkSelfReferences(spec: Pick<Spec, 'env' | 'roles'>): Generator<SpecIssue> {
  function* check(env: Env, ...path: Path): Generator<SpecIssue> {
    for (const [name, value] of Object.entries(env)) {
      if (!value.includes('${') || !operationOn(name).test(value)) continue;
      const message = `can extend what it inherits only as $${name} or \${${name}}. Set it in the command for a shell's other forms, or write $\${ for a literal \${.`;
      yield { path: [...path, name], message };
    }
  }
  yield* check(spec.env, 'env');
  for (const [name, { env }] of Object.entries(spec.roles)) yield* check(env, 'roles', name, 'env');
}
