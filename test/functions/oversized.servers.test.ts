import { afterAll, beforeAll, expect, test } from 'vitest';
import { Signer } from '../../lib/protocol/signing.ts';
import { Sandbox, SECRET } from '../support/bin.ts';
import { OVERSIZED, oversizedFor, SMALL_HEAP } from './oversized.ts';

const box = new Sandbox();
let server, ready;
beforeAll(async () => {
  server = await box.serve(['--driver', 'none'], SMALL_HEAP);
  ready = await oversizedFor(server);
});
afterAll(() => box.close());

test.each(Object.entries(OVERSIZED))(
  'a server with a 256 MiB heap refuses %s, and goes on',
  async (_, [make, status, words]) => {
    const reply = await (await ready(make))();
    expect([reply.status, reply.text.slice(0, 600)]).toEqual([
      status,
      expect.stringContaining(words),
    ]);
    expect(await server.client.status('app')).toMatchObject({ state: 'pending' });
  },
);

test('it updates 100 roles that all refer to each other, in which none waits its turn', async () => {
  const names = Array.from({ length: 100 }, (_, n) => `r${n}`);
  const ports = Array.from({ length: 10 }, (_, n) => `p${n}`);
  const PEERS = names.flatMap((name) => ports.map((port) => `\${${name}.${port}}`)).join();
  const spec = (command) => ({
    name: 'mesh',
    env: { PEERS },
    roles: Object.fromEntries(names.map((name) => [name, { command, ports }])),
  });
  const { run } = await server.client.apply(spec('old'));
  const send = async (events) => {
    const body = JSON.stringify({ app: 'mesh', run, events });
    const headers = await new Signer(SECRET).sign('msg_2', body, Date.now());
    return (await fetch(`${server.url}/v1/rm/events`, { method: 'POST', body, headers })).json();
  };
  const numbers = Object.fromEntries(ports.map((port, n) => [port, 1000 + n]));
  const grants = (await send([])).commands.map(({ request, priority, memoryMb, vcores }, n) => ({
    ...{ type: 'allocated', container: `c${n}`, host: `h${n}`, ports: numbers },
    ...{ request, priority, memoryMb, vcores },
  }));
  await send([...grants, ...grants.map(({ container }) => ({ type: 'started', container }))]);
  await server.client.apply(spec('new'));
  const { commands } = await send([]);
  expect(commands.filter(({ type }) => type === 'release')).toHaveLength(100);
});
