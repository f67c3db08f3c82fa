import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseSnapshot, Replicated } from '../../../../lib/store/backends/postgres/replicated.ts';

test('a read is covered exactly when an acknowledged write vouches for all that it sees', () => {
  const step = fc.tuple(fc.constantFrom('begin', 'end', 'acknowledge'), fc.nat());
  fc.assert(
    fc.property(fc.array(step, { maxLength: 40, size: 'max' }), (steps) => {
      const replicated = new Replicated();
      const [running, ended, vouched] = [[], [], new Set()];
      const snapshot = () => {
        const next = Math.max(-1, ...ended) + 1;
        const open = running.map(({ id }) => id).filter((id) => id < next);
        return parseSnapshot(`0:${next}:${open}`);
      };
      for (const [action, pick] of steps) {
        if (action === 'begin') {
          running.push({ id: running.length + ended.length, saw: snapshot(), before: [...ended] });
        } else if (running.length > 0) {
          const [{ id, saw, before }] = running.splice(pick % running.length, 1);
          ended.push(id);
          if (action === 'acknowledge') {
            replicated.add(id, saw);
            for (const each of [id, ...before]) vouched.add(each);
          }
        }
        expect(replicated.covers(snapshot())).toBe(ended.every((id) => vouched.has(id)));
      }
    }),
    { seed: 1, numRuns: 500 },
  );
});
