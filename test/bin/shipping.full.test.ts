import { expect, it } from 'vitest';
import { GREETER, greeter, setSecret } from './shipping.ts';
import { box } from './workers.ts';

it('runs the example, which takes a new password and keeps its data for the next run', async () => {
  const first = setSecret('greeter', 'password');
  const run = box.start(['run', GREETER]);
  let visit = await greeter();
  expect(await visit(first)).toBe('Hello from web-0, attempt 1. This is visit 1.\n');
  const second = setSecret('greeter', 'password');
  await expect.poll(() => visit(second)).toBe('Hello from web-0, attempt 1. This is visit 2.\n');
  expect(await visit(first)).toBe(401);
  run.child.kill('SIGINT');
  expect((await run.ended).code).toBe(0);

  box.start(['run', GREETER]);
  visit = await greeter();
  expect(await visit(second)).toContain('This is visit 3.');
});
