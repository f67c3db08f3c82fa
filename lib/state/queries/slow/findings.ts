// Runs a role's policies, and counts for how many windows each has found each worker.
import { z } from 'zod';
import { MAX_SUSPECTS } from '../../model/limits.ts';
import type { Watch } from '../../model/records.ts';
import type { Finding, Policy, Snapshot } from '../../model/slow/policy.ts';
import type { Subject } from './survey.ts';

/** These keep a verdict small, as it is stored anew each window. */
const MAX_REASON_CHARS = 300;
const MAX_NUMBERS = 10;
const MAX_NUMBER_NAME = 40;

const Findings = z.array(
  z.object({
    instance: z.string(),
    reason: z.string(),
    numbers: z.record(z.string().max(MAX_NUMBER_NAME), z.unknown()).default({}),
  }),
);

/** A finding that has held for as many windows as its policy asks. */
export interface Case extends Required<Finding> {
  policy: string;
  subject: Subject;
}

/** What one check has found, and what the next must remember. */
export interface Evidence extends Pick<Watch, 'suspects' | 'trouble'> {
  /** One for each worker that has been found for long enough. */
  cases: Case[];
  flagged: number;
}

/** Runs the role's policies on a snapshot, and adds their findings to those of earlier windows. */
export function gather(
  known: readonly Policy[],
  snapshot: Snapshot,
  subjects: Map<string, Subject>,
  before: Watch['suspects'],
): Evidence {
  const cases = new Map<string, Case>();
  // Workers that one cause stops do not all reach `stallAfter` in the same window.
  const stalling = snapshot.workers.filter((w) => 2 * w.stillMs >= snapshot.settings.stallAfter);
  const flagged = new Set(stalling.map(({ instance }) => instance));
  const suspects: [string, number][] = [];
  let trouble: string | undefined;

  for (const name of new Set(snapshot.settings.policies)) {
    const policy = known.find((each) => each.name === name);
    const findings = policy ? run(policy, snapshot) : 'is not deployed.';
    if (typeof findings === 'string') {
      trouble ??= `The slow policy ${name} ${findings}`;
      continue;
    }
    const needed = policy?.windows ?? 1;
    for (const [instance, subject] of subjects) {
      const finding = findings.get(instance);
      if (finding) flagged.add(instance);
      // The container is in the key, so that an attempt answers only for its own windows.
      const key = `${name} ${subject.container.id}`;
      const earlier = before[key] ?? 0;
      const windows = !subject.fresh ? earlier : finding ? earlier + 1 : 0;
      if (needed > 1 && windows > 0) suspects.push([key, Math.min(windows, needed)]);
      const proven = needed <= 1 || (subject.fresh && windows >= needed);
      if (finding && proven && !cases.has(instance)) {
        cases.set(instance, { ...finding, policy: name, subject });
      }
    }
  }
  suspects.sort(([, a], [, b]) => b - a);
  return {
    cases: [...cases.values()],
    flagged: flagged.size,
    suspects: Object.fromEntries(suspects.slice(0, MAX_SUSPECTS)),
    trouble,
  };
}

/** A deployer's policy may throw, and a review that threw would refuse every later step too. */
function run(policy: Policy, snapshot: Snapshot): Map<string, Required<Finding>> | string {
  try {
    const result: unknown = policy.check(snapshot);
    // eslint-disable-next-line no-restricted-globals -- It is only recognised, and never awaited.
    if (result instanceof Promise) {
      // A rejection that nobody handles ends a Node.js process.
      result.catch(() => undefined);
      return 'must not be async.';
    }
    const { data } = Findings.safeParse(result);
    if (!data) return 'must return a list of {instance, reason, numbers}.';
    return new Map(data.map((finding) => [finding.instance, trim(finding)]));
  } catch (error) {
    return `threw ${String(error).slice(0, MAX_REASON_CHARS)}`;
  }
}

function trim({ instance, reason, numbers }: z.infer<typeof Findings>[number]): Required<Finding> {
  const finite = Object.entries(numbers).filter((entry): entry is [string, number] =>
    Number.isFinite(entry[1]),
  );
  return {
    instance,
    reason: reason.slice(0, MAX_REASON_CHARS),
    numbers: Object.fromEntries(finite.slice(0, MAX_NUMBERS)),
  };
}
