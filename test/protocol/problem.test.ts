import { expect, test } from 'vitest';
import { jsonPointer, Problem } from '../../lib/protocol/problem.ts';

const problem = new Problem('wrong-run', 'why', [{ pointer: '/run', detail: 'why' }]);

test('a problem survives the wire', () => {
  expect(Problem.from(JSON.parse(JSON.stringify(problem)))?.toJSON()).toEqual(problem.toJSON());
});

test.each([
  'about:blank',
  'urn:herdwick:problem:constructor',
  'https://example.com/not-found',
  'urn:somebody:problem:not-found',
])('a problem of type %s is not ours', (type) =>
  expect(Problem.from({ ...problem.toJSON(), type })).toBeUndefined(),
);

test('pointers escape as RFC 6901 says', () => {
  expect(jsonPointer(['a/b', '~1', 0])).toBe('/a~1b/~01/0');
});
