import { rmSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { openEmbeddedStore } from '../../../../bin/stores/embedded.ts';
import { MIN_FREE_BYTES } from '../../../../lib/store/backends/embedded/disk.ts';
import { box, json, living, SLEEPER } from '../../../bin/workers.ts';
import { describeWith } from '../../../support/prerequisite.ts';
import { filling } from './filling.js';
import { COMPILER, syncJournal } from './power-cut.ts';
import { itemsIn, MOUNTS, smallDisk } from './stores.ts';

const FULL = /the disk that holds .*store.* is full/;

/** With no client in between, as that would try again. */
async function call({ url }, method, path, body?) {
  const headers = { authorization: `Bearer ${box.env.HERDWICK_TOKEN}` };
  const reply = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) });
  return { status: reply.status, text: await reply.text() };
}

const apply = (server, name, instances) =>
  call(server, 'PUT', `/v1/apps/${name}`, {
    name,
    roles: { web: { command: `echo hello; ${SLEEPER}`, instances } },
  });

describeWith([MOUNTS], 'on a disk that is full', () => {
  it('`serve` refuses changes by name, goes on reading, and heals', async () => {
    const disk = await smallDisk('8m');
    const data = join(disk.inside, 'data');
    box.through = [...disk.enter, 'env', `--chdir=${box.dir}`];
    const server = await box.serve(['--data', data]);
    // Its containers are found by a folder outside the sandbox.
    onTestFinished(() => pids.forEach((pid) => process.kill(pid, 'SIGKILL')));
    let pids = [];
    const running = async () => {
      pids = living().map(({ pid }) => pid);
      return [(await server.client.status('app')).roles.web.running, pids.length];
    };
    await apply(server, 'app', 1);
    await expect.poll(running).toEqual([1, 1]);

    disk.fill();
    for (const name of ['app', 'new']) {
      expect(await apply(server, name, 2)).toEqual({
        status: 503,
        text: expect.stringMatching(FULL),
      });
    }
    for (const path of ['/v1/apps', '/v1/apps/app', '/v1/apps/app/history', '/v1/overview']) {
      expect((await call(server, 'GET', path)).status, path).toBe(200);
    }
    expect((await call(server, 'GET', '/metrics')).text).toContain('herdwick_store_writable 0');
    const [logs, doctor, backup] = await Promise.all([
      box.herdwick('logs', 'app'),
      box.herdwick('doctor'),
      json('backup', 'copy', '--data', data),
    ]);
    expect(logs.stdout).toContain('hello');
    expect([doctor.code > 0, doctor.stdout]).toEqual([true, expect.stringMatching(FULL)]);
    expect(backup.apps).toBe(1);

    // The driver can record neither this ending nor a successor's launch.
    process.kill(pids.pop(), 'SIGKILL');
    await expect.poll(() => server.stderr.match(/is full/g).length).toBeGreaterThan(3);
    disk.makeRoom();
    expect((await call(server, 'GET', '/metrics')).text).toContain('herdwick_store_writable 1');
    expect((await apply(server, 'app', 2)).status).toBe(200);
    await expect.poll(running).toEqual([2, 2]);
    expect(server.stderr).toMatch(/takes no writes: the disk[^]*takes writes again/);
    await apply(server, 'app', 0);
    await expect.poll(running).toEqual([0, 0]);
  });

  it('writes that LevelDB itself fails, in a log or a compaction, cost no later one', async () => {
    const disk = await smallDisk('24m');
    const backend = await openEmbeddedStore(disk.root);
    const acknowledged = [];
    const causes = [];
    const put = async (size) => {
      const sk = `${acknowledged.length} ${causes.length}`;
      const data = Buffer.concat(Array.from({ length: size }, (_, i) => filling(`${sk} ${i}`)));
      try {
        await backend.put({ pk: 'p', sk, data });
        return acknowledged.push({ pk: 'p', sk, data }) > 0;
      } catch (error) {
        expect(error.message).toMatch(FULL);
        causes.push(error.cause.message);
        return false;
      }
    };
    for (const [left, size] of [
      [MIN_FREE_BYTES + 20_000, 7],
      [1_500_000, 1],
      [MIN_FREE_BYTES + 50_000, 7],
    ]) {
      disk.fill(left);
      while (await put(size));
      for (const item of acknowledged) expect((await backend.get(item)).sk).toBe(item.sk);
      expect(await put(7)).toBe(false);
      disk.makeRoom();
      await expect.poll(() => put(1)).toBe(true);
    }
    await backend.close();
    expect(causes).toContainEqual(expect.stringMatching(/\.log: No space/));
    expect(causes).toContainEqual(expect.stringMatching(/\.ldb: No space/));
    const items = await itemsIn(disk.root);
    const lost = acknowledged.filter(({ sk, data }) => !items.get(`p ${sk}`)?.data.equals(data));
    expect(lost.map(({ sk }) => sk)).toEqual([]);
  });
});

describeWith([COMPILER], 'when syncs fail although the disk has room', () => {
  it.each([
    ['EDQUOT', /is full \(over quota\)/],
    ['EIO', /cannot be used .*(Input\/output|i\/o) error/],
  ])('%s is named, and a write that lands after its 503 shows', async (code, words) => {
    const FAIL_WHILE = join(box.dir, 'failing');
    const server = await box.serve(['--driver', 'none'], { LD_PRELOAD: syncJournal(), FAIL_WHILE });
    const desired = async () => (await server.client.status('app')).roles.web.desired;
    await apply(server, 'app', 1);
    writeFileSync(FAIL_WHILE, String(constants.errno[code]));
    expect(await apply(server, 'app', 2)).toEqual({
      status: 503,
      text: expect.stringMatching(words),
    });
    expect(await desired()).toBe(1);
    expect(JSON.parse((await call(server, 'GET', '/v1/health')).text).writeFault).toMatch(words);

    rmSync(FAIL_WHILE);
    await expect.poll(async () => (await apply(server, 'other', 1)).status).toBe(200);
    expect(await desired()).toBe(2);
  });
});
