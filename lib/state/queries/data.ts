// What is known of an instance's data folder.
import type { RoleStatus } from '../../protocol/api.ts';
import { dataVolumeOf } from '../../spec/schema/kubernetes.ts';
import type { Spec } from '../../spec/spec.ts';
import { instances } from '../model/indexes.ts';
import { digest, nameOf } from '../model/names.ts';
import type { State } from '../model/state.ts';
import { canonical } from './differences.ts';

/** The most instances without data that a role's status names. History names the rest. */
const NAMED_INSTANCES = 3;

/** Tells apart the volumes of the user's that a role's containers may keep their data on. */
export function volumeIn(spec: Spec, role: string): string | undefined {
  const volume = dataVolumeOf(spec, spec.roles[role]);
  return volume && digest(canonical(volume));
}

/** Returns what status says of the role's instances that started without their data, if any did. */
export function dataStatus(state: State, role: string): RoleStatus['withoutData'] {
  const index = instances.withoutData(role);
  const count = state.count(index);
  if (count === 0) return undefined;
  const sentences: string[] = [];
  for (const instance of state.members(index)) {
    const { dataLeftOn, dataLostOn } = instance;
    const where = [
      dataLeftOn && `without its data, which is on ${dataLeftOn.join(' and ')}`,
      dataLostOn && `with an empty folder, though it had data on ${dataLostOn}`,
    ];
    const sentence = `${nameOf(instance)} was started ${where.filter(Boolean).join(', and ')}.`;
    if (sentences.push(sentence) === NAMED_INSTANCES) break;
  }
  if (count > NAMED_INSTANCES) sentences.push(`History names ${count - NAMED_INSTANCES} more.`);
  return { count, text: sentences.join(' ') };
}
