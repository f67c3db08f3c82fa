// Checks a role for slow workers, and replaces them under `slow.mode: act`. The policies of
// `model/slow` find the suspects, and the rails of `queries/slow` may withhold a replacement. This
// file acts on what they say, and keeps the verdicts in the role's watch.
import type { SlowVerdict } from '../../protocol/api.ts';
import type { RoleSpec } from '../../spec/spec.ts';
import { release } from '../actions/release.ts';
import type { Draft } from '../model/draft.ts';
import { containers } from '../model/indexes.ts';
import { KEPT_VERDICTS, SHUN_WINDOWS } from '../model/limits.ts';
import type { Role, Watch } from '../model/records.ts';
import { medianRate } from '../model/slow/policies.ts';
import { countIn, gangWith } from '../queries/gang/members.ts';
import { type Case, gather } from '../queries/slow/findings.ts';
import { isHung, railAgainst, type Scene, shareOf, WORTHWHILE } from '../queries/slow/rails.ts';
import { type Subject, survey } from '../queries/slow/survey.ts';
import type { Timer } from './pass.ts';
import { earliest, putBack, specified } from './timers.ts';

/** A role's next check is at its watch's `dueAt`, once a report of progress has made it pending. */
export const slowCheckTimer: Timer = {
  due: (draft, roles) =>
    earliest(roles, ({ name }) => {
      const watch = draft.get('watches', name);
      return watch?.pending && watch.dueAt;
    }),
  afterStepBack(draft) {
    for (const [{ name }, spec] of specified(draft)) putBackProgress(draft, name, spec);
  },
};

/** With these dates left ahead, no report would be worth a commit and no worker would seem silent. */
function putBackProgress(draft: Draft, role: string, { slow }: RoleSpec): void {
  const watch = draft.get('watches', role);
  const spans = { checkedAt: 0, hearingAt: 0, actedAt: 0, dueAt: slow.window };
  const fitted = putBack(draft, watch, spans);
  if (!fitted || fitted === watch) return;
  const running = draft.members(containers.inState(role, 'running'));
  const done = draft.workThrough(running, (container) => {
    const progress = putBack(draft, container.progress, { at: 0 });
    if (progress === container.progress) return;
    draft.patch('containers', container.id, { progress, pace: undefined });
  });
  // The watch goes last, as its dates are what shows that there is work left.
  if (done) draft.put('watches', role, fitted);
}

/**
 * Makes the role's check, at most once a window and only after progress has come in. A check cannot
 * be taken up halfway, so it does not begin in a full commit.
 */
export function checkSlow(draft: Draft, { name: role, desired }: Role): void {
  const watch = draft.get('watches', role);
  // eslint-disable-next-line no-restricted-properties -- A check is one piece of work, and no loop.
  if (!watch?.pending || watch.dueAt > draft.now || draft.full) return;
  const spec = draft.roleSpec(role);
  if (!spec) return draft.delete('watches', role);

  const { subjects: byName, unproven, hearingAt, progress } = survey(draft, role, watch, spec.slow);
  const subjects = [...byName.values()];
  const workers = subjects.map(({ metrics }) => metrics);
  const policies = spec.slow.mode === 'off' ? [] : [...spec.slow.policies];
  const snapshot = { role, workers: [...workers], settings: { ...spec.slow, policies } };
  const evidence = gather(draft.policies, snapshot, byName, watch.suspects);
  const { cases, flagged, suspects, trouble } = evidence;
  if (trouble && trouble !== watch.trouble) draft.note('slow', trouble);

  const ganged = gangWith(draft, role) !== undefined;
  const scene: Scene = {
    ...{ spec, subjects, unproven, desired, flagged, ganged },
    usual: medianRate(workers),
    gangStalled: ganged && subjects.every(({ metrics, heard }) => metrics.stillMs > 0 || !heard),
    sinceActionMs: watch.dueAt - (watch.actedAt ?? 0),
  };
  for (const subject of draft.budgeted(subjects)) acquit(draft, subject, scene);
  const verdicts = rule(draft, cases, scene, watch);
  const acted = verdicts.some(({ action }) => action === 'replaced');
  const earlier = watch.verdicts.filter((old) => !verdicts.some((each) => isAbout(old, each)));
  draft.put('watches', role, {
    ...{ dueAt: watch.dueAt, checkedAt: draft.now, checkedIn: draft.version },
    ...{ hearingAt, progress, suspects, trouble },
    actedAt: acted ? watch.dueAt : watch.actedAt,
    verdicts: [...verdicts, ...earlier].slice(0, KEPT_VERDICTS),
  });
}

/**
 * Stops suspecting an instance's work once its replacement has kept up, as the host was to blame.
 */
function acquit(draft: Draft, subject: Subject, { spec, usual }: Scene): void {
  const { slow } = subject.instance;
  if (slow?.share === undefined || !subject.fresh) return;
  const enough = Math.max(spec.slow.threshold / 100, WORTHWHILE * slow.share);
  if ((shareOf(subject, usual) ?? 0) < enough) return;
  draft.patch('instances', subject.metrics.instance, {
    slow: { kills: slow.kills, moves: slow.moves },
  });
}

/**
 * Gives each case its verdict, the slowest first, and replaces those that no rail protects. They
 * come first in the result, so that none of them is cut from the verdicts that are kept.
 */
function rule(draft: Draft, cases: Case[], scene: Scene, watch: Watch): SlowVerdict[] {
  const acts = scene.spec.slow.mode === 'act';
  const speed = ({ subject }: Case): number =>
    isHung(subject, scene.spec.slow) ? Number(subject.heard) - 2 : (subject.metrics.rate ?? 0);
  cases.sort((a, b) => speed(a) - speed(b));
  // They all wait for one, so one answers for it: the one that has gone silent, if any has.
  // Another role's check may have found that one just now.
  if (scene.gangStalled) cases.splice(countIn(draft, 'releasing') > 0 ? 0 : 1);

  const verdicts: SlowVerdict[] = [];
  for (const each of cases) {
    const { subject, instance, policy, reason, numbers } = each;
    const withheld = railAgainst(subject, scene);
    const action = withheld ? 'withheld' : acts ? 'replaced' : 'observed';
    if (action !== 'replaced' && verdicts.length >= KEPT_VERDICTS) continue;
    const { attempt, host } = subject.metrics;
    const verdict: SlowVerdict = {
      ...{ instance, attempt, host, policy, reason, numbers, action, ...withheld },
      at: draft.now,
    };
    verdicts[action === 'replaced' ? 'unshift' : 'push'](verdict);
    const known = watch.verdicts.find((old) => isAbout(old, verdict));
    if (known?.action !== action || known.rail !== verdict.rail) {
      draft.note('slow', describe(verdict, scene), instance);
    }
    const { slow } = subject.instance;
    if (verdict.rail === 'skew' && slow) {
      draft.patch('instances', instance, { slow: { ...slow, skewed: true } });
    }
    if (action !== 'replaced') continue;
    replace(draft, subject, scene);
    // With no time since the last action, a rail withholds the rest. A gang restarts for the first,
    // so its others cost nothing more, and go too while the commit has room.
    // eslint-disable-next-line no-restricted-properties -- The rest still get their verdicts.
    if (!scene.ganged || draft.full) scene.sinceActionMs = 0;
  }
  return verdicts;
}

/** Whether two verdicts are by one policy on one attempt of an instance. */
function isAbout(a: SlowVerdict, b: SlowVerdict): boolean {
  return a.instance === b.instance && a.attempt === b.attempt && a.policy === b.policy;
}

function describe(verdict: SlowVerdict, { gangStalled }: Scene): string {
  const { instance, attempt, host, policy, reason, action, why } = verdict;
  const outcome = {
    replaced: 'It is replaced.',
    observed: 'It would be replaced under slow.mode: act.',
    withheld: `It is left alone. ${why}`,
  }[action];
  const others = gangStalled ? ' The rest of its gang stands still too.' : '';
  return `${instance} is slow on ${host} (attempt ${attempt}, ${policy}). ${reason}${others} ${outcome}`;
}

/** Releases a slow worker and, where another host may help, has its successor shun this one. */
function replace(draft: Draft, subject: Subject, { spec, usual, gangStalled }: Scene): void {
  const { instance, container, metrics } = subject;
  const hung = isHung(subject, spec.slow);
  const stopMs = release(draft, container, hung ? 'it has stalled' : 'it is slow');
  const kills = (instance.slow?.kills ?? 0) + 1;
  const moves = (instance.slow?.moves ?? 0) + 1;
  draft.patch('instances', metrics.instance, {
    slow: hung ? { ...instance.slow, kills } : { kills, moves, share: shareOf(subject, usual) },
  });
  // A strict instance's data is on its host. And if the whole gang has stalled but this worker
  // still reports, nobody can tell which host is at fault.
  if (spec.placement.policy === 'strict' || (gangStalled && subject.heard)) return;
  draft.patch('instances', metrics.instance, {
    lastHost: undefined,
    moving: true,
    vacatedIn: draft.version,
    shuns: { host: metrics.host, until: draft.now + stopMs + patienceOf(spec) },
  });
}

/** How long a slow instance waits for another host. After that, a slow one is better than none. */
export function patienceOf({ slow, placement }: RoleSpec): number {
  return Math.max(SHUN_WINDOWS * slow.window, placement.escalateAfter);
}
