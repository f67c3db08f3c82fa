// What the tests of ZooKeeper's ACLs share. The fleet's observer is the stranger: it has no credential.
import { join } from 'node:path';
import { expect } from 'vitest';
import { type Fleet, PATIENT } from './fleet.ts';
import { launches, SIGN_IN } from './workers.ts';
import { killWorker, sleepers } from './yarn/site.ts';

const MEMBER = `${SIGN_IN}; exec '${process.execPath}' '${join(import.meta.dirname, 'member.js')}'`;

export const members = (count: number) => sleepers(count, { command: MEMBER, ports: ['http'] });

/** The nodes of the cluster, and of its run, in which the session may write, make or delete. */
export async function openTo(session, path = '/herdwick/default'): Promise<string[]> {
  const node = await session.retrying(() => session.get(path));
  if (!node) return [];
  // ZooKeeper checks the ACL first, and the version that cannot match then undoes the change.
  const may = (operation) =>
    session.multi([operation, { op: 'check', path: '/', version: 2 ** 30 }]).then(
      () => true,
      (error) => error.code !== 'NO_AUTH' && error.code !== 'NO_NODE',
    );
  const tries = [
    { op: 'set', path, data: node.data },
    { op: 'create', path: `${path}/stranger` },
    ...(path === '/herdwick/default' ? [] : [{ op: 'remove', path }]),
  ];
  const open = (await Promise.all(tries.map(may))).includes(true) ? [path] : [];
  const children = (await session.children(path)) ?? [];
  const below = await Promise.all(children.map((name) => openTo(session, `${path}/${name}`)));
  return [...open, ...below.flat()];
}

/** Kills `web-0`, and sees that its replacement takes the rank that it had. */
export async function replaceMember(fleet: Fleet, app): Promise<void> {
  const { rank } = await fleet.get(`app/${app.run}/ranks/names/web-0`);
  const count = launches().length;
  killWorker('web-0');
  await expect.poll(launches, PATIENT).toHaveLength(count + 1);
  const held = () => fleet.get(`app/${app.run}/ranks/held/${rank}`);
  await expect.poll(held, PATIENT).toMatchObject({ attempt: launches().at(-1).attempt });
}
