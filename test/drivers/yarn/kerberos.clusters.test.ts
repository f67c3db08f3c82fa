import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describeWith } from '../../support/prerequisite.ts';
import { KERBEROS } from '../../support/yarn.ts';
import { Harness } from '../contract/harness.ts';
import { SharedYarn } from './cluster.ts';

describeWith(KERBEROS, 'a Kerberos cluster at privacy, with HTTPS', () => {
  const shared = new SharedYarn({ nodes: 1, kerberos: true, https: true });

  test('a run waits for a ticket, and then lives its whole life as that user', async () => {
    const { confDir, dir, realm } = shared.yarn;
    const cache = join(dir, 'late.ccache');
    const h = new Harness(await shared.drivers()(confDir, { KRB5CCNAME: cache }));
    const granted = h.request();
    await expect.poll(() => h.all('waiting').at(-1)?.reason).toMatch(/no Kerberos ticket.*kinit/);
    await realm.kinit({ cache });
    await h.first('allocated', granted);

    const container = await h.start('echo "$USER"; exec sleep 600', { ready: { command: 'true' } });
    expect(await h.line(container)).toBe('alice');
    expect(await h.first('ready', container)).toMatchObject({ ready: true });
    expect((await h.first('started', container)).logUrl).toMatch(/^https:.*\/alice$/);
    expect(await shared.liveApps()).toMatchObject([{ user: 'alice', unmanagedApplication: false }]);

    h.run.execute({ type: 'finish', state: 'succeeded', diagnostics: '' });
    await h.first('rm-ended');
    await expect.poll(async () => (await shared.metrics()).containersAllocated).toBe(0);
  });
});
