import { expect, it } from 'vitest';
import { describeWith } from '../support/prerequisite.ts';
import { runSite, timeoutOf } from './command.ts';
import { SITE } from './site.ts';

describeWith(SITE, 'the short site', () => {
  it('loses, doubles and hides nothing', { timeout: timeoutOf('short') }, async () => {
    const { ok, output } = await runSite('--short', '--seed', '1');
    expect(ok, output).toBe(true);
  });
});
