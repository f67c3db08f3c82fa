import { expect, it } from 'vitest';
import { gangRestartsWhole } from './training.ts';
import { box, specFile } from './workers.ts';

it('a gang that loses a member stops whole, and starts again', async () => {
  await gangRestartsWhole((await box.serve()).client);
});

it('--policies adds slow policies, and says what is wrong with its module', async () => {
  const job = { command: 'true', restart: 'never', slow: { policies: ['mine'] } };
  const run = (name, text) =>
    box.herdwick(
      'run',
      specFile({ name, roles: { job } }),
      '--policies',
      box.file(`${name}.mjs`, text),
    );
  const good = await run('good', "export const policies = [{ name: 'mine', check: () => [] }];");
  expect(good.code, good.stderr).toBe(0);
  expect((await run('bad', 'export default [];')).stderr).toContain('a list named "policies"');
});
