import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openListener } from '../../lib/sidecar/workers/listener.ts';
import { addressTowards } from '../../lib/sidecar/workers/route.ts';

// Other loopback addresses stand for a network's. test/bin/reach.clusters.test.ts has real routes.
vi.mock('../../lib/sidecar/workers/route.ts', async (original) => ({
  ...(await original()),
  isLoopback: (host) => host === '127.0.0.1',
  addressTowards: vi.fn(async ([host]) => host),
}));

function folder() {
  const dir = mkdtempSync(join(tmpdir(), 'herdwick-listener-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const logs = [];
  const open = async (options = {}) => {
    const all = { dir, shared: false, log: (line) => logs.push(line), ...options };
    const listener = await openListener(() => new Response('here'), all);
    onTestFinished(() => listener.close());
    return listener;
  };
  const visit = async (options = {}) => {
    const listener = await open(options);
    await listener.close();
    return listener.url;
  };
  return { dir, logs, open, visit };
}

const answers = (...urls) =>
  Promise.all(
    urls.map((url) =>
      fetch(url, { headers: { connection: 'close' } }).then(
        ({ ok }) => ok,
        () => false,
      ),
    ),
  );
const at = (url, host) => url.replace(/127[\d.]+/, host);

test("it listens on the one address that routes to the RM, and where 0.1.0's containers call", async () => {
  const { dir, logs, open, visit } = folder();
  const first = await open({ rmHosts: ['127.0.0.2'] });
  const old = at(first.url, '127.0.0.1');
  expect(await answers(first.url, old)).toEqual([true, false]);
  await first.close();

  const port = Number(new URL(old).port);
  writeFileSync(join(dir, 'sidecar.json'), JSON.stringify({ format: 1, port }));
  expect(await visit({ rmHosts: ['127.0.0.2'] })).toBe(first.url);
  const { url } = await open({ rmHosts: ['127.0.0.3'] });
  expect(url).toBe(at(old, '127.0.0.3'));
  expect(await answers(url, first.url, old, at(old, '127.0.0.4'))).toEqual([
    true,
    true,
    true,
    false,
  ]);
  expect(logs).toEqual([]);
});

test('told another address it keeps those that it chose, unless it is told loopback', async () => {
  const { logs, open, visit } = folder();
  const chosen = await visit({ rmHosts: ['127.0.0.2'] });
  const spare = new URL(await folder().visit()).port;
  for (const listen of ['127.0.0.3', `127.0.0.3:${spare}`]) {
    const named = await open({ listen });
    expect(await answers(named.url, chosen)).toEqual([true, true]);
    await named.close();
  }
  const { url } = await open({ listen: '127.0.0.1' });
  expect(await answers(url, chosen, at(chosen, '127.0.0.3'))).toEqual([true, false, false]);
  expect(logs).toEqual([]);
});

test('sidecars that share a folder each move with their own port', async () => {
  const { logs, open } = folder();
  const old = [await open({ shared: true }), await open({ shared: true })];
  await old[1].close();
  const second = await open({ shared: true, rmHosts: ['127.0.0.2'] });
  await old[0].close();
  const first = await open({ shared: true, rmHosts: ['127.0.0.2'] });
  expect([first.url, second.url]).toEqual(old.map(({ url }) => at(url, '127.0.0.2')));
  expect(await answers(old[0].url, old[1].url)).toEqual([true, true]);
  expect(logs).toEqual([]);
});

test('a port that another program has taken is told of', async () => {
  const { logs, open, visit } = folder();
  const url = await visit();
  await folder().open({ listen: new URL(url).host });
  expect((await open()).url).not.toBe(url);
  expect(logs).toEqual([expect.stringContaining(`is taken, so containers`)]);
});

test('a route that comes late is taken up, but not by a sidecar whose URL is published', async () => {
  const { logs, open } = folder();
  const down = () => vi.mocked(addressTowards).mockRejectedValueOnce(new Error('ENOTFOUND'));
  down();
  await expect(open({ rmHosts: ['127.0.0.2'], shared: true })).rejects.toThrow(/ENOTFOUND/);
  down();
  const listener = await open({ rmHosts: ['127.0.0.2'] });
  const early = listener.url;
  expect(logs).toEqual([expect.stringContaining('told to call loopback')]);
  await expect.poll(() => listener.url, { timeout: 10_000 }).toBe(at(early, '127.0.0.2'));
  expect(await answers(early, listener.url)).toEqual([true, true]);
});
