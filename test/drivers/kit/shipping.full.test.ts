import { expect, test } from 'vitest';
import { Harness } from '../contract/harness.ts';
import { sha256, stalled, webServer } from '../contract/shipments.ts';
import { localCluster } from '../local/cluster.ts';

test('a download that falls silent fails, and one that trickles for longer does not', async () => {
  const h = new Harness(await localCluster().open());
  const [silent, slow] = [stalled(), stalled()];
  const web = await webServer({
    '/silent': silent.answer,
    '/mute': () => {},
    '/slow': slow.answer,
  });
  const start = (name: string, sum?: string) =>
    h.start('true', { files: [{ path: 'a', from: `${web.url}/${name}`, sha256: sum }] });
  const patient = await start('slow');
  await expect.poll(() => slow.open.size).toBe(1);
  const trickle = setInterval(() => slow.open.forEach((each) => each.write('more ')), 500);
  try {
    const doomed = [await start('silent', sha256('')), await start('mute')];
    await expect.poll(() => h.all('completed').length, { timeout: 120_000 }).toBe(2);
    const message = expect.stringContaining('the last 30 seconds');
    for (const container of doomed) {
      expect(h.all('completed', container)).toMatchObject([{ cause: 'start-failed', message }]);
    }
  } finally {
    clearInterval(trickle);
  }
  slow.finish();
  expect((await h.first('completed', patient)).exitCode).toBe(0);
});
