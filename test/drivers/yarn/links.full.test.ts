// A NodeManager that the RM reaches and the driver does not, and one that has given its logs away.
import { mkdtempSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { describeWith } from '../../support/prerequisite.ts';
import { YARN } from '../../support/yarn.ts';
import { Harness } from '../contract/harness.ts';
import { SharedYarn } from './cluster.ts';
import { listen } from './hadoop/listener.ts';

const SLEEPER = 'echo $$; exec sleep 600';
const on = (host: string) => ({ hosts: [host], relax: false });

/** This process's connections to a host end, and new ones meet silence. Gives the way to mend that. */
async function cuttable(host: string) {
  const [, port] = (await listen()).address.split(':');
  const [connect, sockets] = [Socket.prototype.connect, []];
  let isCut = false;
  const spy = vi.spyOn(Socket.prototype, 'connect').mockImplementation(function (...args) {
    const [options] = args.flat();
    if (options.host === host) sockets.push(this);
    if (options.host === host && isCut) Object.assign(options, { host: '127.0.0.1', port });
    return connect.apply(this, args);
  });
  onTestFinished(() => spy.mockRestore());
  const set = (cut: boolean) => () => {
    isCut = cut;
    for (const socket of sockets.splice(0)) socket.destroy(new Error('reset'));
  };
  return { cut: set(true), mend: set(false) };
}

describeWith(YARN, 'NodeManagers that aggregate their logs', () => {
  const remote = mkdtempSync(join(tmpdir(), 'herdwick-aggregated-'));
  afterAll(() => rmSync(remote, { recursive: true }));
  const set = {
    'yarn.log-aggregation-enable': 'true',
    'yarn.nodemanager.remote-app-log-dir': `file://${remote}/logs`,
  };
  const shared = new SharedYarn({ nodes: 2, set });

  test('one that is out of reach costs no failure, and gets nothing until it answers', async () => {
    const [host, other] = shared.yarn.hosts;
    const link = await cuttable(host);
    const h = new Harness(await shared.drivers()());
    const old = await h.start(SLEEPER, { ready: { command: 'false' } }, on(host));
    const reason = () => h.reasons.get(old)?.at(-1);
    await expect.poll(reason).toContain('exited with code 1');
    const { container } = await h.grant(on(host));
    link.cut();
    h.launch(container, SLEEPER);
    const [chunk] = await h.logs([{ container: old, stream: 'stdout', offset: 1 }]);
    const fault = expect.stringMatching(`NodeManager at ${host}:\\d+: it gave no answer in time`);
    expect(chunk).toMatchObject({ text: '', offset: 1, fault });
    await expect
      .poll(() => h.all('completed'), { timeout: 90_000 })
      .toMatchObject([{ container, cause: 'host-lost' }]);

    expect(reason()).toContain('cannot read its verdict');

    const insistent = h.grant(on(host));
    await expect
      .poll(() => h.all('waiting').at(-1)?.reason)
      .toContain(`cannot reach the NodeManager at ${host}`);
    const preferring = await Promise.all([1, 2, 3].map(() => h.grant({ hosts: [host] })));
    expect(preferring.map((grant) => grant.host)).toEqual([other, other, other]);
    expect(h.all('allocated')).toHaveLength(5);

    link.mend();
    const next = (await insistent).container;
    h.launch(next, SLEEPER);
    await h.first('started', next);
    await expect.poll(reason).toContain('exited with code 1');
    expect(h.all('completed')).toHaveLength(1);
  });

  test('a ready container on one that is out of reach stays ready, and a caveat says so', async () => {
    const [host] = shared.yarn.hosts;
    const link = await cuttable(host);
    const h = new Harness(await shared.drivers()());
    await h.first('ready', await h.start(SLEEPER, { ready: { command: 'true' } }, on(host)));
    const caveat = () => h.all('caveat').at(-1)?.text;
    link.cut();
    await expect.poll(caveat, { timeout: 60_000 }).toContain(`NodeManager at ${host}, so it does`);
    link.mend();
    await expect.poll(caveat, { timeout: 30_000 }).toBeUndefined();
    expect([...h.all('ready'), ...h.all('completed')]).toMatchObject([{ ready: true }]);
  });

  test('a reader is told how to get the logs of an application that has ended', async () => {
    const h = new Harness(await shared.drivers()());
    const container = await h.start('echo done');
    await h.first('completed', container);
    const read = async () => (await h.logs([{ container, stream: 'stdout' }]))[0];
    expect(await read()).toEqual({ container, stream: 'stdout', text: 'done\n', offset: 5 });
    const [{ id }] = await shared.liveApps();
    h.run.execute({ type: 'finish', state: 'succeeded', diagnostics: '' });
    await expect
      .poll(async () => (await read()).fault)
      .toContain(`yarn logs -applicationId ${id} -containerId ${container}`);
  });
});
