import { expect, test } from 'vitest';
import { admit } from '../../lib/state/steps/caller.ts';
import { destroy, start, stop } from '../../lib/state/steps/lifecycle.ts';
import { app, HOUR } from './world.ts';

const WAYS = { start: (draft) => start(draft, 'run2'), destroy };

function refusalAfter(way: string, lost: boolean) {
  const w = app({ web: {} });
  w.run('web-0', 'a');
  w.hosts('a', { usable: false });
  w.order(stop);
  if (!lost) w.end('web-0', 143);
  w.elapse(HOUR);
  w.commit((draft) => ({ result: WAYS[way](draft) }));
  return expect(() => admit(w.state, { app: 'shop', run: 'run1' }));
}

test.each(Object.keys(WAYS))('after a %s, the RM is still told to stop a lost container', (way) => {
  refusalAfter(way, true).toThrow(expect.objectContaining({ kind: 'wrong-run', finish: 'killed' }));
  refusalAfter(way, false).toThrow(expect.objectContaining({ finish: undefined }));
});
