import { expect, test } from 'vitest';
import { box } from './workers.ts';

const entriesOf = ({ stderr }) => (stderr.match(/.+\n/g) ?? []).map((line) => JSON.parse(line));

test('with HERDWICK_LOG_FORMAT=json, all that serve and a sidecar say is JSON lines', async () => {
  Object.assign(box.env, { HERDWICK_LOG_FORMAT: 'json', HERDWICK_LOG_LEVEL: 'debug' });
  const server = await box.serve(['--driver', 'none']);
  const sidecar = box.start(['sidecar', '--cluster', 'edge']);
  await expect
    .poll(() => entriesOf(server))
    .toContainEqual(expect.objectContaining({ route: '/v1/rm/poll', cluster: 'edge' }));
  await expect
    .poll(() => entriesOf(sidecar))
    .toEqual([{ time: expect.any(String), message: expect.stringContaining('is running') }]);
  expect(entriesOf(server)[0].message).toContain('Herdwick is listening');
  expect(Object.keys(JSON.parse(server.stdout))).toEqual(['url', 'data']);
});

test('a level or a format that does not exist is named', async () => {
  const env = { HERDWICK_LOG_LEVEL: 'loud', HERDWICK_LOG_FORMAT: 'xml' };
  expect(await box.start(['serve', '--port', '0'], env).ended).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/FORMAT must be text or json.*\n.*LEVEL must be one of debug/),
  });
});
