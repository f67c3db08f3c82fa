// The release starts apps, today's build takes its place, and the apps go on. Processes and the
// apps' own answers are the judges. No step here may be weakened to let a change pass: a failure
// means that users' running apps would suffer from the upgrade.
import { rmSync } from 'node:fs';
import { expect } from 'vitest';
import { Admin } from '../../lib/client/admin.ts';
import { Client } from '../../lib/client/client.ts';
import { box, json, launches, living, specFile } from '../bin/workers.ts';
import { killWorker } from '../bin/yarn/site.ts';
import { api, shop, training } from './apps.ts';

/** Herdwick's programs, on one driver. Both methods start them from `box.bin`. */
export interface Installation {
  start(): Promise<void>;
  /** Stops the programs, and starts them again on the same store. */
  replace(): Promise<void>;
}

const APPS = ['api', 'shop', 'training'];
const PATIENCE = { interval: 100, timeout: 90_000 };

export async function upgradeFrom(release: string, installation: Installation): Promise<void> {
  const today = box.bin;
  box.bin = release;
  await installation.start();
  const tokens = await makeTokens();
  await startApps();
  const [processes, launched, stored] = [living(), launches(), await whatIsStored()];
  expect(processes).toHaveLength(10);

  box.bin = today;
  await installation.replace();
  await logsAreRead();
  await expectWhole(stored);
  await expectScopes(tokens);
  await flex('web', 2);
  expect(launches().slice(0, -1)).toEqual(launched);
  expect(living().slice(0, -1)).toEqual(processes);
  expect(await ask('shop', 'web-0')).toEqual({ note: 'kept by db-0' });

  await goodInstanceComesBackGood();
  await sameFilesRestartNothing();
  await rollbackRestartsOnlyTheBroken();
  await dataAndPortsAreFound();
  await onlyNewContainersFollowReferences();
  await lostDataIsReported();
  await serviceRollsWithoutItsSetUp();
  await firstRevisionRunsAgain();

  // The gang has run all along, so the steps above gave any late restart its time to show.
  const trainers = (all) => all.filter(({ instance }) => instance.startsWith('trainer'));
  expect(trainers(living())).toEqual(trainers(processes));
  for (const app of APPS) await client().stop(app);
  await expect
    .poll(() => client().list(), PATIENCE)
    .toMatchObject(APPS.map(() => ({ state: 'stopped' })));
  expect(living()).toEqual([]);
}

async function makeTokens() {
  const admin = new Admin(client());
  const tokens = {
    writer: await admin.createToken({ name: 'shop-ci', access: 'write', apps: ['shop'] }),
    reader: await admin.createToken({ name: 'viewer', access: 'read', apps: ['*'] }),
    revoked: await admin.createToken({ name: 'former', access: 'read', apps: ['*'] }),
  };
  await admin.revokeToken('former');
  await client(tokens.writer.token).apply(shop());
  return tokens;
}

async function startApps(): Promise<void> {
  await Promise.all([training(), api('one')].map(apply));
  for (const app of APPS) await settled(app);
  for (const db of ['db-0', 'db-1'])
    await ask('shop', db, { method: 'PUT', body: `kept by ${db}` });

  await apply(api('two'));
  await settled('api');
  await apply(api('broken'));
  await expect.poll(async () => (await status('api')).roles.api.update, PATIENCE).toBe('paused');
  await answers('api', 'api-0', { version: 'broken' });
  await expect.poll(async () => (await status('api')).roles.api.running).toBe(2);
}

/** What users can read of the apps and tokens. */
async function whatIsStored() {
  const apps = APPS.map(async (app) => {
    const { run, revision, state, settled, roles, gang } = await status(app);
    const { instances } = await client().instances(app);
    return {
      ...{ run, revision, state, settled, generation: gang?.generation },
      roles: Object.values(roles).map(({ desired, update, outdated, started, failed }) => ({
        ...{ desired, update, outdated, started, failed },
      })),
      instances: instances.map(({ name, attempt, revision, container, host, ports }) => ({
        ...{ name, attempt, revision, container, host, ports },
      })),
    };
  });
  return {
    apps: await Promise.all(apps),
    histories: await Promise.all(APPS.map(historyOf)),
    tokens: await new Admin(client()).tokens(),
  };
}

/** The sidecar serves a log only once it has taken up the run. */
async function logsAreRead(): Promise<void> {
  for (const [app, instance] of [
    ['api', 'api-1'],
    ['shop', 'db-0'],
  ]) {
    const read = async () => (await box.herdwick('logs', app, instance)).stdout;
    await expect.poll(read, PATIENCE).toContain(`${instance} has started.`);
  }
}

async function expectWhole({ apps, histories, tokens }): Promise<void> {
  await expect.poll(whatIsStored, PATIENCE).toMatchObject({ apps, tokens });
  for (const [index, app] of APPS.entries()) {
    expect((await historyOf(app)).slice(0, histories[index].length)).toMatchObject(
      histories[index],
    );
  }
  expect((await historyOf('shop'))[0]).toMatchObject({ version: 1, by: 'shop-ci' });
}

async function expectScopes({ writer, reader, revoked }): Promise<void> {
  expect(await client(writer.token).list()).toMatchObject([{ name: 'shop' }]);
  await client(writer.token).flex('shop', { roles: { web: 1 } });
  expect(await client(reader.token).list()).toHaveLength(APPS.length);
  await expect(client(reader.token).stop('shop')).rejects.toMatchObject({ kind: 'forbidden' });
  await expect(client(revoked.token).list()).rejects.toMatchObject({ kind: 'unauthorized' });
}

function goodInstanceComesBackGood(): Promise<void> {
  return launchesOnly(['api-1'], async () => {
    await killAndAwait('api', 'api-1');
    expect(await ask('api', 'api-1')).toEqual({ version: 'two' });
    expect((await status('api')).roles.api.update).toBe('paused');
  });
}

/** Today's defaults differ, so these may well be new revisions. */
function sameFilesRestartNothing(): Promise<void> {
  return launchesOnly([], async () => {
    for (const spec of [shop(), training(), api('broken')]) {
      const { plan } = await apply(spec);
      // A paused update goes on, and so still has its good instance to replace.
      expect(plan.restarts.filter((name) => name !== 'api-1')).toEqual([]);
    }
    for (const app of ['shop', 'training']) await settled(app);
  });
}

function rollbackRestartsOnlyTheBroken(): Promise<void> {
  return launchesOnly(['api-0'], async () => {
    await json('rollback', 'api', '--to', '2', '--wait');
    await answers('api', 'api-0', { version: 'two' });
    await settled('api');
  });
}

function dataAndPortsAreFound(): Promise<void> {
  return launchesOnly(['db-0'], async () => {
    const { host, ports } = await instanceOf('shop', 'db-0');
    await killAndAwait('shop', 'db-0');
    expect(await instanceOf('shop', 'db-0')).toMatchObject({ host, ports });
    // This container still has the address that the release gave it.
    expect(await ask('shop', 'web-0')).toEqual({ note: 'kept by db-0' });
    expect(await dataLosses()).toEqual([]);
    await settled('shop');
  });
}

/** The release kept no record of what web-0 was given. Today's build launched web-1. */
function onlyNewContainersFollowReferences(): Promise<void> {
  async function shrink(): Promise<void> {
    const { attempt } = await instanceOf('shop', 'web-1');
    await client().flex('shop', { roles: { cache: 1 } });
    await replaced('shop', 'web-1', attempt);
    await settled('shop');
  }
  return launchesOnly(['web-1'], shrink, ['cache-1']);
}

function lostDataIsReported(): Promise<void> {
  return launchesOnly(['db-1'], async () => {
    const { host } = await instanceOf('shop', 'db-1');
    rmSync((await ask('shop', 'db-1', {}, '/folder')).folder, { recursive: true });
    await killAndAwait('shop', 'db-1');
    const told = { instance: 'db-1', text: expect.stringContaining(host) };
    await expect.poll(dataLosses).toMatchObject([told]);
  });
}

/** The job succeeded under the release, and applying its file again has made it a set-up job. */
function serviceRollsWithoutItsSetUp(): Promise<void> {
  return launchesOnly(['web-0', 'web-1'], async () => {
    const spec = shop();
    spec.roles.web.env.VERSION = 'two';
    await apply(spec);
    await settled('shop');
    expect(await ask('shop', 'web-0')).toEqual({ version: 'two', note: 'kept by db-0' });
  });
}

async function firstRevisionRunsAgain(): Promise<void> {
  await json('rollback', 'api', '--to', '1', '--wait');
  for (const name of ['api-0', 'api-1']) await answers('api', name, { version: 'one' });
}

/** Over `work`, just these instances are launched, and only they and the `removed` lose a process. */
async function launchesOnly(
  names: string[],
  work: () => Promise<void>,
  removed: string[] = [],
): Promise<void> {
  const count = launches().length;
  const others = living().filter(({ instance }) => ![...names, ...removed].includes(instance));
  await work();
  expect(living()).toEqual(expect.arrayContaining(others));
  expect(
    launches()
      .slice(count)
      .map(({ instance }) => instance),
  ).toEqual(names);
}

const client = (token = box.env.HERDWICK_TOKEN) => new Client({ url: box.env.HERDWICK_URL, token });
const status = (app: string) => client().status(app);
const apply = (spec) => json('apply', specFile(spec));
const historyOf = (app: string) => client().join(`/v1/apps/${app}/history`, 'history', {}, {});
const dataLosses = async () => (await historyOf('shop')).filter(({ kind }) => kind === 'data');

async function instanceOf(app: string, name: string) {
  return (await client().instances(app)).instances.find((each) => each.name === name);
}

/** A role is settled before its update's last wait is over, and the next update would join it. */
async function settled(app: string): Promise<void> {
  const view = async () => {
    const { settled, roles } = await status(app);
    const busy = Object.entries(roles).filter(([, { update, why }]) => update || why);
    return { app, settled, busy: Object.fromEntries(busy) };
  };
  await expect.poll(view, PATIENCE).toEqual({ app, settled: true, busy: {} });
}

async function flex(role: string, size: number): Promise<void> {
  await client().flex('shop', { roles: { [role]: size } });
  await settled('shop');
}

async function killAndAwait(app: string, name: string): Promise<void> {
  const { attempt } = await instanceOf(app, name);
  killWorker(name);
  await replaced(app, name, attempt);
}

async function replaced(app: string, name: string, attempt: number): Promise<void> {
  const next = { attempt: attempt + 1, ready: true };
  await expect.poll(() => instanceOf(app, name), PATIENCE).toMatchObject(next);
}

/** Calls the instance's own program. */
async function ask(app: string, name: string, init = {}, path = '/') {
  const { host, ports } = await instanceOf(app, name);
  // The local driver's hosts have names of their own, and share one address.
  const address = host.startsWith('host-') ? '127.0.0.1' : host.split(':')[0];
  return (await fetch(`http://${address}:${ports.http}${path}`, init)).json();
}

function answers(app: string, name: string, expected: object): Promise<void> {
  return expect.poll(() => ask(app, name), PATIENCE).toEqual(expected);
}
