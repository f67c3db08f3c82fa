import { expect, test } from 'vitest';
import { Draft } from '../../lib/state/model/draft.ts';
import type { Container, Instance } from '../../lib/state/model/records.ts';
import { State } from '../../lib/state/model/state.ts';
import { containerOf, instanceOf } from '../../lib/state/queries/links.ts';

const idle: Instance = { role: 'web', index: 0, wanted: true, attempt: 1 };
const surplus: Container = { id: 'c1', state: 'allocated', recordedIn: 1, host: 'a' };
const bound: Container = { ...surplus, instance: 'web-0', role: 'web' };

test('an instance and its container lead to each other, and an instance may have none', () => {
  const draft = new Draft(State.EMPTY, 0);
  const holder = { ...idle, container: 'c1' };
  draft.put('instances', 'web-0', holder);
  draft.put('containers', 'c1', bound);
  expect(containerOf(draft, holder)).toBe(bound);
  expect(instanceOf(draft, bound)).toBe(holder);
  expect(containerOf(draft, idle)).toBeUndefined();
});

test('a link that leads nowhere throws', () => {
  const { EMPTY } = State;
  expect(() => containerOf(EMPTY, { ...idle, container: 'c1' })).toThrow('has no row "c1"');
  expect(() => instanceOf(EMPTY, bound)).toThrow('has no row "web-0"');
  expect(() => instanceOf(EMPTY, surplus)).toThrow('"c1" belongs to no instance');
});
