import { beforeAll, expect, it } from 'vitest';
import { podsOf, startSidecar } from '../bin/kubernetes/site.ts';
import { stop } from '../bin/move.ts';
import { box, json, launches, lines, living, SIGN_IN, specFile } from '../bin/workers.ts';
import { inBox } from '../bin/yarn/site.ts';
import { SharedKubernetes } from '../drivers/kubernetes/cluster.ts';
import { KUBERNETES } from '../support/kubernetes.ts';
import { describeWith } from '../support/prerequisite.ts';
import { buildRelease, RELEASE } from './release.ts';

describeWith([...RELEASE, ...KUBERNETES], 'an upgrade from the release, on Kubernetes', () => {
  const k = new SharedKubernetes();
  let release: string;
  beforeAll(async () => void (release = await buildRelease()));

  it('adopts its pods, launches those that it held, and stops them all', async () => {
    const command = inBox(
      `trap 'echo $HERDWICK_INSTANCE >> stopped; exit' TERM; ${SIGN_IN}; sleep 600 & wait`,
    );
    // These wait for the address of a role that no node has the label for yet.
    const held = { env: { DB: '${db-0.sql}' }, ready: { command: ['true'] } };
    const roles = {
      web: { command, ready: { command: 'echo no disk; exit 3' } },
      list: { command: ['/bin/sh', '-c', command] },
      held: { command, ...held },
      heldlist: { command: ['/bin/sh', '-c', command], ...held },
      db: { command, ports: ['sql'], placement: { label: 'ssd' } },
    };
    const today = box.bin;
    box.bin = release;
    const old = await box.serve(['--driver', 'none']);
    const oldSidecar = await startSidecar(k);
    await json('apply', specFile({ name: 'app', roles }));
    const whyHeld = async () => (await old.client.status('app')).roles.heldlist.why;
    await expect.poll(whyHeld).toContain('waiting for the address');
    await expect.poll(living).toHaveLength(2);
    await expect.poll(() => k.names()).toHaveLength(5);
    const uids = async () =>
      Object.values(await podsOf(k, 'app')).map(({ metadata }) => metadata.uid);
    const [pods, processes] = [await uids(), living()];

    box.bin = today;
    for (const program of [oldSidecar, old]) await stop(program);
    const { client } = await box.serve(['--driver', 'none']);
    await startSidecar(k);
    await k.api('PATCH', '/api/v1/nodes/node-1', {
      metadata: { labels: { 'herdwick/label': 'ssd' } },
    });
    await expect
      .poll(async () => (await client.status('app')).roles)
      .toMatchObject({
        web: { why: expect.stringContaining('The probe failed: no disk') },
        ...{ list: { ready: 1 }, held: { ready: 1 }, heldlist: { ready: 1 }, db: { ready: 1 } },
      });
    await expect.poll(living).toHaveLength(5);
    expect([await uids(), launches().length]).toEqual([pods, 5]);
    expect(living().slice(0, 2)).toEqual(processes);

    await client.stop('app');
    await expect.poll(async () => (await client.status('app')).state).toBe('stopped');
    expect([living(), new Set(lines('stopped')).size]).toEqual([[], 5]);
  });
});
