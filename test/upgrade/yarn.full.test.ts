import { beforeAll, expect, it } from 'vitest';
import { stop } from '../bin/move.ts';
import { Site } from '../bin/yarn/site.ts';
import { SharedYarn } from '../drivers/yarn/cluster.ts';
import { describeWith } from '../support/prerequisite.ts';
import { YARN } from '../support/yarn.ts';
import { buildRelease, RELEASE } from './release.ts';
import { upgradeFrom } from './scenario.ts';

describeWith([...RELEASE, ...YARN], 'an upgrade from the release, on YARN', () => {
  const shared = new SharedYarn();
  let release: string;
  beforeAll(async () => void (release = await buildRelease()));

  it.each(['without', 'with'])('restarts nothing and loses nothing, %s holders', async (way) => {
    shared.holder = way === 'with';
    let site: Site;
    await upgradeFrom(release, {
      start: async () => void (site = await Site.open(shared)),
      // The functions go first, so for a moment the release's sidecar calls today's.
      async replace() {
        await stop(site.server);
        await site.startServer();
        await stop(site.sidecar);
        site.startSidecar();
      },
    });
    // A run is stopped before its holder is dismissed, which takes the sidecar.
    await expect.poll(async () => (await shared.metrics()).containersAllocated).toBe(0);
  });
});
