import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Transport } from '../../lib/client/transport.ts';
import { Problem } from '../../lib/protocol/problem.ts';
import { parseUrls } from '../../lib/protocol/servers.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const after = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));

const WAYS = {
  well: (host) => Response.json({ ok: true, host }),
  slow: (host, probe) => after(probe ? 100 : 15_000, WAYS.well(host)),
  silent: () => new Promise(() => {}),
  gone: () =>
    Promise.reject(new Error('', { cause: Object.assign(new Error(), { code: 'ECONNREFUSED' }) })),
  storeless: (host, probe) =>
    probe
      ? WAYS.well(host)
      : Response.json(new Problem('unavailable', 'No store.'), { status: 503 }),
  refusing: (host, probe) =>
    probe ? WAYS.well(host) : Response.json(new Problem('not-found', 'No app.'), { status: 404 }),
};

/** Servers by host, each behaving in one of those ways. `sent` has the hosts that got the order. */
function site(ways) {
  const [sent, probes] = [[], []];
  const fetch = async (request) => {
    const { host, pathname } = new URL(request.url);
    const probe = pathname === '/healthz';
    (probe ? probes : sent).push(probe ? request : host);
    return WAYS[ways[host]](host, probe);
  };
  const url = Object.keys(ways)
    .map((host) => `http://${host}`)
    .join();
  const transport = new Transport({ url, token: 'token', fetch });
  const order = async () => {
    const began = Date.now();
    const outcome = transport.send({ method: 'POST', path: '/order' }).then(
      ({ body }) => ({ host: body.host, ms: Date.now() - began }),
      (error) => ({ error: error.message }),
    );
    let result;
    void outcome.then((value) => (result = value));
    while (!result) await vi.advanceTimersByTimeAsync(10);
    return result;
  };
  return { order, sent, probes };
}

test('a list is divided at commas before a scheme', () => {
  expect(parseUrls(' http://a:1/, https://b/x,y ,http://a:1')).toEqual([
    'http://a:1',
    'https://b/x,y',
  ]);
  expect(parseUrls('http://a:1/,http://b:2/, ')).toEqual(['http://a:1', 'http://b:2']);
  for (const list of ['http://a/ http://b/', 'http://a/;http://b/', 'http://a/,b:2', ',']) {
    expect(parseUrls(list), list).toBeUndefined();
  }
  for (const list of ['http://a:1,b:2', 'http://a,ftp://b', 'http://a,http://me:x@b', '']) {
    expect(parseUrls(list), list).toBeUndefined();
  }
});

test('a single server is asked nothing more', async () => {
  const { order, probes } = site({ a: 'slow' });
  expect([(await order()).host, probes]).toEqual(['a', []]);
});

test.each([
  [{ a: 'well', b: 'well' }, ['a'], 0],
  [{ a: 'gone', b: 'well' }, ['b'], 0],
  [{ a: 'silent', b: 'well' }, ['b'], 500],
  [{ a: 'silent', b: 'silent', c: 'well' }, ['c'], 1000],
  [{ a: 'storeless', b: 'silent', c: 'well' }, ['a', 'c'], 500],
  [{ a: 'slow', b: 'well' }, ['a'], 15_100],
])('among %j an order goes to %j, and is answered after %i ms', async (ways, hosts, ms) => {
  const { order, sent, probes } = site(ways);
  expect([await order(), sent]).toEqual([{ host: hosts.at(-1), ms }, hosts]);
  expect(probes.filter(({ headers }) => headers.has('authorization'))).toEqual([]);
});

test('a server that goes silent with a call is left after 3 s, for good', async () => {
  const ways = { a: 'well', b: 'well' };
  const { order, sent } = site(ways);
  await order();
  ways.a = 'silent';
  expect(await order()).toEqual({ host: 'b', ms: 3000 });
  ways.a = 'well';
  await order();
  expect(sent).toEqual(['a', 'a', 'b', 'b']);
});

test('a refusal is final, and so is finding nobody', async () => {
  const refused = site({ a: 'refusing', b: 'well' });
  expect([await refused.order(), refused.sent]).toEqual([{ error: 'No app.' }, ['a']]);
  const nobody = site({ a: 'gone', b: 'gone' });
  expect((await nobody.order()).error).toContain('nothing is listening');
  expect(nobody.sent).toEqual(['a', 'b']);
});
