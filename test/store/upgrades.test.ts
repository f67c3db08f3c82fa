// States of format 1 that last too short a time for a fixture to hold them.
import { expect, test } from 'vitest';
import { Builder, State } from '../../lib/state/model/state.ts';
import { applyStored } from '../../lib/store/upgrades.ts';

const instance = { role: 'job', index: 0, wanted: true, attempt: 1 };
const role = (template: string) => ['roles', 'job', { name: 'job', desired: 1, template }];

/** Each item is its format and its changes. */
function load(...items) {
  const state = new Builder(State.EMPTY, 0);
  for (const [index, [format, ...changes]] of items.entries()) {
    applyStored(state, changes, format, items[index + 1]?.[0]);
  }
  return state;
}

test('a success of format 1 is with the template that its role had at the upgrade', () => {
  const success = ['instances', 'job-0', { ...instance, done: 'succeeded' }];
  const older = [
    [1, success],
    [1, role('a')],
    [1, role('b')],
  ];
  expect(load(...older).must('instances', 'job-0').succeededWith).toBe('b');
  expect(load(...older, [2, role('c')]).must('instances', 'job-0').succeededWith).toBe('b');
});

test('an open request has been unmet since it was asked, unless it names its host', () => {
  const unmetAt = (placement: string) => {
    const request = { placement, hosts: [], openedIn: 1, askedAt: 7 };
    return load([1, ['instances', 'job-0', { ...instance, request }]]).must('instances', 'job-0')
      .unmetAt;
  };
  expect(['open', 'placed'].map(unmetAt)).toEqual([7, undefined]);
});

test('only a container that is being released counts as reached by an update', () => {
  const container = { id: 'c', state: 'running', recordedIn: 1, instance: 'job-0', role: 'job' };
  const replaced = (fields) =>
    load([1, ['containers', 'c', { ...container, ...fields }]]).must('containers', 'c').replaced;
  const releasing = { state: 'releasing', release: { openedIn: 2, graceMs: 0 } };
  expect([releasing, {}].map(replaced)).toEqual([true, undefined]);
});

test('deletions are applied as they are', () => {
  const [one, other] = ['a', 'b'].map((key) => ['tallies', key, { started: 1 }]);
  expect([...load([1, one, other, ['tallies', 'a']]).rows('tallies')]).toEqual([
    ['b', { started: 1, killed: 0 }],
  ]);
  expect(load([1, one, other, ['tallies']]).size('tallies')).toBe(0);
});
