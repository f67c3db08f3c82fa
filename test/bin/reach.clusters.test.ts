// Where `run`, `serve` and `sidecar` listen, by the kernel's own routes and its list of sockets.
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { SECRET } from '../support/bin.ts';
import { describeWith } from '../support/prerequisite.ts';
import { box, lines, specFile } from './workers.ts';

const UNSHARE = ['unshare', '--map-root-user', '--net'];
const NAMESPACES = [
  {
    name: 'iproute2, and the right to make network namespaces',
    probe: [...UNSHARE, 'ip', 'link', 'add', 'v1', 'type', 'veth', 'peer', 'name', 'v2'],
  },
];

/** A machine of its own with two networks, on which nothing else answers. */
const NETWORKS = `ip link set lo up && ip link add v1 type veth peer name v2 &&
  ip address add 10.1.0.5/24 dev v1 && ip address add 10.2.0.5/24 dev v2 &&
  ip link set v1 up && ip link set v2 up && exec "$@"`;

function hostsOfSockets({ child }): string[] {
  const table = readFileSync(`/proc/${child.pid}/net/tcp`, 'utf8');
  const hosts = [...table.matchAll(/: (\w{8}):\w{4} 0{8}:0000 0A/g)];
  return [...new Set(hosts.map(([, hex]) => Buffer.from(hex, 'hex').reverse().join('.')))].sort();
}

describeWith(NAMESPACES, 'on a machine with two networks', () => {
  it.each([
    ['run', '10.2.0.9', [], ['10.2.0.5', '127.0.0.1']],
    ['serve', '10.1.0.9', [], ['10.1.0.5', '127.0.0.1']],
    ['sidecar', '10.2.0.9', [], ['10.2.0.5']],
    ['sidecar', '127.0.0.9', [], ['127.0.0.1']],
    ['run', '10.2.0.9', ['--sidecar-listen', '10.1.0.5'], ['10.1.0.5', '127.0.0.1']],
  ])('%s with an RM at %s and the flags %j listens on %j', async (command, rm, flags, hosts) => {
    const property = `<name>yarn.resourcemanager.hostname</name><value>${rm}</value>`;
    box.file('yarn-site.xml', `<configuration><property>${property}</property></configuration>`);
    box.through = [...UNSHARE, 'sh', '-c', NETWORKS, 'sh'];
    const file = specFile({ name: 'app', roles: { web: { command: 'true' } } });
    const args = [command, ...(command === 'run' ? [file] : []), '--driver', 'yarn', ...flags];
    const started = box.start(args, {
      HADOOP_CONF_DIR: box.dir,
      HERDWICK_URL: 'http://127.0.0.1:1',
      HERDWICK_WEBHOOK_SECRET: SECRET,
    });
    await expect
      .poll(() => (started.code === undefined ? hostsOfSockets(started) : started.stderr))
      .toEqual(hosts);
  });
});

it("`serve` tells containers its sidecar's address, or the one that it is to advertise", async () => {
  const roles = { web: { command: 'echo "$HERDWICK_SIDECAR" >> urls', restart: 'never' } };
  const { client } = await box.serve(['--sidecar-listen', '127.0.0.2']);
  await client.apply({ name: 'app', roles });
  await expect.poll(() => lines('urls')).toEqual([expect.stringMatching(/^http:..127.0.0.2:/)]);
  expect((await fetch(`${lines('urls')[0]}/v1/messages`)).status).toBe(401);
  await box.herdwick('run', specFile({ name: 'job', roles }), '--advertise', 'http://side.invalid');
  expect(lines('urls')[1]).toBe('http://side.invalid');
});
