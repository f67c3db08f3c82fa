// What flexes had made of the roles before an update, so that its automatic rollback can restore that.
import { roleNamed } from '../../spec/schema/references.ts';
import type { Draft } from '../model/draft.ts';
import { instances } from '../model/indexes.ts';
import { KEPT_GAPS } from '../model/limits.ts';
import type { PastSize } from '../model/records.ts';
import type { State } from '../model/state.ts';
import { checkSize } from './flex.ts';

/**
 * Records the sizes of roles that have been flexed. It must be called before the next revision
 * changes any size.
 */
export function rememberSizes(draft: Draft): void {
  const flexed = Object.entries(draft.spec.roles).flatMap(([name, spec]): [string, PastSize][] => {
    const { desired } = draft.must('roles', name);
    const gaps = gapsOf(draft, name);
    return desired === spec.instances && !gaps ? [] : [[name, { desired, gaps }]];
  });
  if (flexed.length > 0)
    draft.put('pastSizes', String(draft.app.revision), Object.fromEntries(flexed));
}

function gapsOf(state: State, role: string): number[] | undefined {
  const wanted = instances.wanted(role);
  const end = (state.first(wanted, { reverse: true })?.index ?? -1) + 1;
  if (end === state.count(wanted)) return undefined;
  const gaps: number[] = [];
  let next = 0;
  for (const [index] of state.entries(wanted)) {
    while (next < Number(index)) if (gaps.push(next++) === KEPT_GAPS) return gaps;
    next += 1;
  }
  return gaps;
}

/**
 * Restores the size that each role had under `revision`, if the revision that `failed` changed it.
 */
export function restoreSizes(draft: Draft, revision: number, failed: number): void {
  const sizes = draft.get('pastSizes', String(revision)) ?? {};
  for (const [name, size] of Object.entries(sizes)) {
    const given = roleNamed(draft.must('specs', String(failed)), name)?.instances;
    if (given !== draft.roleSpec(name)?.instances) draft.patch('roles', name, size);
  }
  checkSize(draft);
}
