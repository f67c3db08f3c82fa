// The ways into the schema: parsing a document into a spec, and exporting it as JSON Schema.
import { z } from 'zod';
import { checkRelations } from '../checks/relations.ts';
import type { Spec } from '../spec.ts';
import { SpecError, type SpecIssue } from '../spec-error.ts';
import { byteLength, checkBounds, TOO_LARGE } from './bounds.ts';
import { isMap, issuesOf, mapValues } from './collections.ts';
import { withDefaults } from './defaults.ts';
import { AppFields, GangFields, ROLE_FIELDS, RoleFields } from './fields.ts';
import { MAX_SPEC_BYTES } from './limits.ts';

export { formatSpec, type SpecDocument } from './document.ts';

/** Checks a document and fills in its defaults. Throws a `SpecError` with all that is wrong. */
export function parseSpec(input: unknown): Spec {
  const reserved = checkBounds(input);
  const { data, error } = AppFields.safeParse(input);
  const faults = [...reserved, ...issuesOf(error)];
  if (!data || faults.length > 0) {
    throw new SpecError([...faults, ...checkWhatIsReadable(input, faults)]);
  }
  const { gang, ...app } = data;
  const spec = { ...app, ...withDefaults(data) };
  const issues = asWritten(data.roles, checkRelations(spec));
  if (byteLength(JSON.stringify(spec)) > MAX_SPEC_BYTES)
    issues.push({ path: [], message: TOO_LARGE });
  if (issues.length > 0) throw new SpecError(issues);
  return spec;
}

/** The JSON Schema of a document. It shows the usual spelling of each value, not every one. */
export function specJsonSchema(): Record<string, unknown> {
  return z.toJSONSchema(AppFields, { io: 'input' });
}

/** The JSON Schema of a spec file, which allows `$schema`, in the draft that editors know best. */
export function specFileSchema(): Record<string, unknown> {
  const schema = z.toJSONSchema(AppFields, { io: 'input', target: 'draft-7' });
  const properties = { $schema: { type: 'string' }, ...schema.properties };
  return { ...schema, title: 'Herdwick spec', properties };
}

/** A spec has `after` as a map, so an issue in one that was written as a list gets its index back. */
function asWritten(roles: Record<string, RoleFields>, issues: SpecIssue[]): SpecIssue[] {
  return issues.map((issue) => {
    const [first, name, key, other] = issue.path;
    const after = first === 'roles' && key === 'after' && roles[String(name)]?.after;
    if (!Array.isArray(after) || other === undefined) return issue;
    const index = after.indexOf(String(other));
    return { ...issue, path: [...issue.path.slice(0, 3), ...(index < 0 ? [] : [index])] };
  });
}

/** Checks the relations between the keys that are valid, so that one round shows every error. */
function checkWhatIsReadable(input: unknown, faults: SpecIssue[]): SpecIssue[] {
  if (!isMap(input) || !isMap(input.roles)) return [];
  const roles = mapValues(input.roles, (role) => {
    const given = isMap(role) ? role : {};
    const valid = Object.entries(ROLE_FIELDS)
      .filter(([key, schema]) => key in given && schema.safeParse(given[key]).success)
      .map(([key]) => [key, given[key]] as const);
    return RoleFields.parse({ command: 'true', ...Object.fromEntries(valid) });
  });
  const env = ROLE_FIELDS.env.safeParse(input.env).data ?? {};
  // With a port unread, a correct use of it would be reported too.
  const portsKnown = !faults.some(({ path }) => path[0] === 'roles' && path[2] === 'ports');
  const gang = GangFields.safeParse(input.gang).data;
  const restartsKnown = !faults.some(({ path }) => path[0] === 'gang' || path[2] === 'restart');
  const known = { ports: portsKnown, restarts: restartsKnown };
  return asWritten(roles, checkRelations({ env, ...withDefaults({ roles, gang }) }, known));
}
