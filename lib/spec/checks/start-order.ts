// The checks of `after`, which refuse a start order in which some role would wait for ever.
import { roleNamed, textsOf } from '../schema/references.ts';
import { isJob, type Spec } from '../spec.ts';
import type { Path, SpecIssue } from '../spec-error.ts';
import { quote, suggest } from '../wording.ts';

type Roles = Pick<Spec, 'env' | 'files' | 'roles' | 'gang'>;

/** A role gets no container until role `on` has one. */
interface Wait {
  on: string;
  why: string;
  path: Path;
}

/** Refuses an `after` that names no role, or that could never be met. */
export function* checkStartOrder(spec: Roles): Generator<SpecIssue> {
  const names = Object.keys(spec.roles);
  for (const [name, { after }] of Object.entries(spec.roles)) {
    for (const other of Object.keys(after)) {
      if (roleNamed(spec, other)) continue;
      const message = `there is no role ${quote(other)}. ${suggest(other, names)}`;
      yield { path: ['roles', name, 'after', other], message };
    }
  }
  for (const cycle of findCycles(waitsOf(spec))) {
    const story = cycle.map(({ why }) => why).join('; ');
    const message = `can never be met: ${story}. Remove one of these waits.`;
    yield { path: cycle[0]?.path ?? [], message };
  }
}

/** Refuses to wait for the success of a service, which never finishes. */
export function* checkAwaitedJobs(spec: Roles): Generator<SpecIssue> {
  for (const [name, { after }] of Object.entries(spec.roles)) {
    for (const [other, need] of Object.entries(after)) {
      const awaited = roleNamed(spec, other);
      if (need !== 'succeeded' || !awaited || isJob(awaited)) continue;
      const message = `can never be met: ${other} has restart: always, so it never succeeds. Give it restart: on-failure, or write "ready" here.`;
      yield { path: ['roles', name, 'after', other], message };
    }
  }
}

/**
 * Returns the roles that each role waits for, directly or through references. A reference needs
 * only its peer's container, not its launch, so roles may refer to each other. But a role that is
 * `after` another waits for that one's launch, and so for all that it, or any of its gang, refers
 * to.
 */
function waitsOf(spec: Roles): Map<string, Wait[]> {
  const needs = new Map<string, Map<string, string>>();
  const needsOf = (name: string): Map<string, string> => {
    const together = spec.gang?.roles.includes(name) ? spec.gang.roles : [name];
    // A gang's members all need the same, which is worked out once.
    const [key = name] = together;
    const known = needs.get(key) ?? new Map<string, string>();
    if (needs.has(key)) return known;
    for (const member of together.filter((each) => roleNamed(spec, each))) {
      for (const { mentions } of textsOf(spec, member)) {
        for (const [written, { reference }] of mentions) {
          if (roleNamed(spec, reference.role)) known.set(reference.role, written);
        }
      }
    }
    needs.set(key, known);
    return known;
  };
  const waits = Object.entries(spec.roles).map(([name, { after }]): [string, Wait[]] => {
    const byRole = new Map<string, Wait>();
    for (const other of Object.keys(after)) {
      if (!roleNamed(spec, other)) continue;
      const path = ['roles', name, 'after', other];
      const why = `${name} waits for ${other}`;
      byRole.set(other, { on: other, why, path });
      for (const [on, written] of needsOf(other)) {
        if (!byRole.has(on)) byRole.set(on, { on, why: `${why}, which needs ${written}`, path });
      }
    }
    return [name, [...byRole.values()]];
  });
  return new Map(waits);
}

/** Finds cycles of waits: at most one for each role that closes any. */
function findCycles(waits: Map<string, Wait[]>): Wait[][] {
  const cycles = new Map<string, Wait[]>();
  const seen = new Set<string>();
  const visit = (name: string, roles: string[], trail: Wait[]): void => {
    const start = roles.indexOf(name);
    if (start >= 0 && !cycles.has(name)) cycles.set(name, trail.slice(start));
    if (seen.has(name)) return;
    seen.add(name);
    for (const wait of waits.get(name) ?? []) visit(wait.on, [...roles, name], [...trail, wait]);
  };
  for (const name of waits.keys()) visit(name, [], []);
  return [...cycles.values()];
}
