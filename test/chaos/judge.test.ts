import { expect, it } from 'vitest';
import { violationsIn } from './judge.ts';

const of = (type) => (pid) => ({ type, instance: 'web-2', pid, start: '1' });
const [started, doubled, stopped, killed] = ['started', 'doubled', 'told-to-stop', 'killed'].map(
  of,
);
const sent = (from, to) => ({ type: 'flex-sent', role: 'web', from, to });
const flex = (from, to) => [sent(from, to), { type: 'flex-acknowledged' }];
const judge = (entries, living) => violationsIn(entries.flat(), ({ pid }) => living.includes(pid));

it.each([
  ['a process that the harness killed', [started(1), killed(1), started(2)], [2]],
  ['a removal', [started(1), flex(3, 2), stopped(1)], []],
  ['a removal whose reply is still on its way', [started(1), sent(3, 2), stopped(1)], []],
  ['a removal that overtook the launch', [flex(3, 2), flex(2, 3), started(1), stopped(1)], []],
])('accepts %s', (_, entries, living) => {
  expect(judge(entries, living)).toEqual([]);
});

it.each([
  ['for no reason', [started(1), stopped(1), started(2)]],
  ['with no SIGTERM', [started(1), started(2)]],
  ['before the harness killed it', [started(1), stopped(1), killed(1)]],
  ['before the removal', [started(1), stopped(1), flex(3, 2)]],
  ['for the removal of another', [started(1), flex(4, 3), stopped(1)]],
  ['for a spent removal', [started(3), flex(3, 2), stopped(3), started(1), stopped(1)]],
  ['for a stale removal', [flex(3, 2), started(3), killed(3), started(1), stopped(1)]],
])('reports a process that was ended %s', (_, entries) => {
  expect(judge(entries, [2])).toEqual(['web-2 was healthy, yet 1 was ended.']);
});

it('reports two live processes of one instance', () => {
  expect(judge([started(1), started(2), doubled(2)], [1, 2])).toEqual([
    'web-2 had two live processes when 2 started.',
  ]);
});
