// The rules are those of `_validate_cluster_spec`, in TensorFlow's multi_worker_util.py.
import { expect, test } from 'vitest';
import { revise } from '../../lib/state/actions/revise.ts';
import { back, launched, running, settle } from './stage.ts';
import { specOf, World } from './world.ts';

const gang = { preset: 'tensorflow' };

test.each([
  [{ workers: {} }, /^roles.workers: is no task type .* Did you mean "worker"\?$/],
  [{ master: {}, worker: {} }, /^roles.master: .* Use one of: chief, worker, ps, evaluator\.$/],
  [{ chief: { instances: 2 } }, /^roles.chief.instances: TensorFlow takes at most one chief/],
  [{ evaluator: { instances: 3 } }, /^roles.evaluator.instances: .* at most one evaluator/],
])('%j is refused', (roles, message) => {
  expect(() => specOf(roles, { gang })).toThrow(message);
});

test('roles outside the gang, and under another preset, have any name and size', () => {
  const roles = { worker: { instances: 2 }, board: {}, chief: { instances: 2 } };
  expect(specOf(roles, { gang: { ...gang, roles: ['worker'] } }).gang.roles).toEqual(['worker']);
  expect(specOf(roles, { gang: { preset: 'pytorch' } }).gang.roles).toHaveLength(3);
});

test('a flex makes no second chief', () => {
  const w = running({ chief: {}, worker: {} }, { gang });
  expect(() => w.flex({ chief: '+1' })).toThrow('at most one chief');
  expect(w.role('chief').desired).toBe(1);
});

test('a stored spec with other names runs on, flexes, and can be rolled back to', () => {
  const w = new World();
  const spec = specOf({ master: {} }, { gang: { preset: 'pytorch' } });
  w.commit(revise({ spec: { ...spec, gang: { ...spec.gang, ...gang } }, run: 'run1' }));
  w.flex({ master: 2 });
  settle(w);
  expect(JSON.parse(launched(w, 'master-1').env.TF_CONFIG).task.type).toBe('master');
  w.apply({ chief: {} }, { gang });
  back(w);
  expect(w.state.spec.gang.roles).toEqual(['master']);
});
