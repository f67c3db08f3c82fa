import { existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { endOf, SMALL, startApp, submit } from './client.ts';

/** Calls every method that the client has, and checks what each did on the cluster. */
export async function useEveryMethod(yarn, hadoop) {
  const { rm } = hadoop;
  const [host] = yarn.hosts;
  const nodeId = `${host}:8041`;
  expect(await rm.getClusterNodes(['running'])).toMatchObject([
    { node: nodeId, host, state: 'running', capability: { memoryMb: 16384, vcores: 64 } },
  ]);
  expect(await rm.getClusterNodes(['unhealthy'])).toEqual([]);

  const app = await startApp(hadoop, 'default');
  expect(app.registration).toMatchObject({ maximum: { memoryMb: 8192 }, live: [] });
  await expect(app.ask(9, { ...SMALL, memoryMb: 8193 })).rejects.toMatchObject({
    name: 'RemoteError',
    className: 'InvalidResourceRequestException',
  });
  const askIds = [1, 2, 3, 2 ** 40];
  for (const askId of askIds) await app.ask(askId);
  const grants = [];
  for (const askId of askIds) grants.push(await app.grant(askId));
  const [direct, relayed, stopped, unused] = grants;
  expect(direct).toMatchObject({ node: nodeId, resource: SMALL });
  expect(await rm.getApplicationReport(app.id)).toMatchObject({
    id: app.id,
    user: hadoop.user,
    name: 'pröbe',
    state: 'running',
    progress: 0.5,
  });

  const node = hadoop.node(nodeId, () => app.nmTokens.at(-1).token);
  const dir = mkdtempSync(join(yarn.dir, 'out-'));
  // Together more than one wrapped piece holds.
  const environment = { A: 'a'.repeat(50_000), B: 'b'.repeat(50_000) };
  const launched = [direct, relayed, stopped];
  await Promise.all(
    launched.map(({ id, token }) => {
      const command = [`echo $A$B >${dir}/${id}; exec sleep 900`];
      return node.startContainer({ command, environment }, token);
    }),
  );
  for (const file of launched.map(({ id }) => join(dir, id))) {
    const written = () => existsSync(file) && readFileSync(file, 'utf8');
    await expect.poll(() => written() === `${environment.A}${environment.B}\n`).toBe(true);
  }
  await expect(node.startContainer({ command: [], environment: {} }, direct.token)).rejects.toThrow(
    /already is running|relaunch the same container/,
  );
  const subStates = async () =>
    [...(await node.getContainerStatuses(grants.map(({ id }) => id)))].map(([id, status]) => [
      id,
      status.subState,
    ]);
  await expect.poll(subStates).toEqual(launched.map(({ id }) => [id, 'running']));

  await node.signal(direct.id, 'kill');
  await rm.signalToContainer(relayed.id, 'term');
  await node.stopContainer(stopped.id);
  await node.stopContainer(unused.id);
  await app.beat({ release: [unused.id] });
  const exits = [];
  for (const grant of grants) exits.push((await app.exit(grant)).exitStatus);
  expect(exits).toEqual([137, 143, -105, -100]);

  const ending = { status: 'failed', diagnostics: 'all done', trackingUrl: '' };
  expect(await app.master.finish(ending)).toBe(true);
  expect(await endOf(hadoop, app.id)).toMatchObject({
    state: 'finished',
    finalStatus: 'failed',
    diagnostics: 'all done',
  });

  const doomed = await submit(hadoop, 'default');
  // Long enough that the report comes back in several pieces.
  const reason = 'not wanted.'.repeat(10_000);
  await rm.forceKillApplication(doomed.id, reason);
  const { state, diagnostics } = await endOf(hadoop, doomed.id);
  expect([state, diagnostics.includes(reason)]).toEqual(['killed', true]);
}
