import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { expect, test } from 'vitest';
import { describeWith } from '../../support/prerequisite.ts';
import { isAlive } from '../../support/processes.ts';
import { ZOOKEEPER } from '../../support/zookeeper.ts';
import { newSession } from '../../zookeeper/session/stage.ts';
import { waitFor } from '../wait.ts';
import { scratch, start } from './command.ts';

const LISTENING = '0A';

/** The local addresses, in the kernel's hexadecimal, on which a process listens. */
function listeningOn(pid) {
  const links = readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`);
    } catch {
      return [];
    }
  });
  return ['/proc/net/tcp', '/proc/net/tcp6']
    .filter(existsSync)
    .flatMap((table) => readFileSync(table, 'utf8').split('\n'))
    .map((line) => line.trim().split(/\s+/))
    .filter((fields) => fields[3] === LISTENING && links.includes(`socket:[${fields[9]}]`))
    .map((fields) => fields[1]);
}

describeWith(ZOOKEEPER, 'npm run cluster -- zookeeper', () => {
  test.each([
    { args: [], servers: 1, ports: 1 },
    // Three for clients, three for elections, and the leader's for its followers.
    { args: ['--servers', '3'], servers: 3, ports: 7 },
  ])('starts $servers on loopback, and leaves nothing', async ({ args, servers, ports }) => {
    const dir = join(scratch(), 'a b');
    const env = join(dir, 'env');
    const npm = start(['npm', 'run', 'cluster', '--', 'zookeeper', '--dir', dir, ...args]);
    await waitFor('env', () => {
      if (npm.code !== undefined) throw new Error(npm.stderr);
      return existsSync(env);
    });
    const addresses = parseEnv(readFileSync(env, 'utf8')).ZOOKEEPER.split(',');
    expect(addresses).toHaveLength(servers);
    for (const [index, connect] of addresses.entries()) {
      const session = newSession({ connect });
      await session.whenConnected();
      expect(await session.create('/n', '', { mode: 'persistent-sequential' })).toBe(
        `/n000000000${index}`,
      );
      await session.close();
    }
    const pids = addresses.map((_, index) =>
      Number(readFileSync(join(dir, `zookeeper/zk${index}/pid`), 'utf8')),
    );
    expect(pids.flatMap(listeningOn)).toEqual(
      Array(ports).fill(expect.stringMatching(/^\w{6}7F:/)),
    );

    npm.child.kill('SIGTERM');
    expect((await npm.ended).code).toBe(0);
    expect([pids.filter(isAlive), existsSync(env)]).toEqual([[], false]);
  });
});
