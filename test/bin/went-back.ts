// A store that goes back under real processes, on any driver. The processes themselves are the judge.
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { isAlive } from '../support/processes.ts';
import { box, launches, lines, living, livingNames, SIGN_IN } from './workers.ts';

const PATIENT = { timeout: 90_000, interval: 100 };

/** It holds a lock in the kernel for as long as it lives, and takes a moment to stop. */
const PROGRAM = `exec 9>"lock-$HERDWICK_INSTANCE"; flock -n 9 || echo $HERDWICK_INSTANCE >> doubled
  trap 'sleep 1; exit' TERM; (${SIGN_IN}; exec sleep 600) & wait`;

function spec(instances: number) {
  const inBox = (command: string) => `cd '${box.dir}'; ${command}`;
  const ready = { command: inBox('test ! -e sick-$HERDWICK_INSTANCE') };
  const role = { command: inBox(PROGRAM), instances, ready, resources: { memory: '128Mi' } };
  return { name: 'app', roles: { web: role } };
}

/** `serve` and a sidecar as separate programs, so that the store can be swapped under the sidecar. */
class Site {
  server;
  sidecar;

  constructor(private readonly flags: string[]) {}

  async open() {
    await this.#serve();
    this.startSidecar();
    return this;
  }

  startSidecar() {
    this.sidecar = box.start(['sidecar', '--data', 'sidecar', ...this.flags]);
  }

  async killSidecar() {
    this.sidecar.child.kill('SIGKILL');
    await this.sidecar.ended;
  }

  /** Copies the server's folder, as a snapshot of its disk would. */
  keep = () => this.#whileDown('data', 'snapshot');
  goBack = () => this.#whileDown('snapshot', 'data');

  web = async () => (await this.server.client.status('app')).roles.web;

  async settles(size: number, launched: number) {
    const view = async () => {
      const { settled, roles } = await this.server.client.status('app');
      return [settled, roles.web.why, livingNames(), launches().length];
    };
    const names = Array.from({ length: size }, (_, index) => `web-${index}`);
    await expect.poll(view, PATIENT).toEqual([true, null, names, launched]);
    expect(lines('doubled')).toEqual([]);
  }

  async #whileDown(from: string, to: string) {
    this.server.child.kill('SIGKILL');
    await this.server.ended;
    rmSync(join(box.dir, to), { recursive: true, force: true });
    cpSync(join(box.dir, from), join(box.dir, to), { recursive: true });
    await this.#serve();
  }

  async #serve() {
    const port = this.server ? ['--port', new URL(this.server.url).port] : [];
    this.server = await box.serve(['--driver', 'none', '--data', 'data', ...port]);
  }
}

const pidOf = (name: string) => living().find(({ instance }) => instance === name).pid;

/** Runs two, keeps the store, and then has web-0 replaced and a third added. */
async function withLostTail(flags: string[]) {
  const site = await new Site(flags).open();
  await site.server.client.apply(spec(2));
  await site.settles(2, 2);
  await site.keep();
  process.kill(pidOf('web-0'), 'SIGKILL');
  await site.server.client.flex('app', { roles: { web: 3 } });
  await site.settles(3, 4);
  return site;
}

export function goingBack(flagsOf: () => string[]) {
  it('rebuilds a run whose tail is lost: nothing doubles, restarts or stays wrongly ready', async () => {
    const site = await withLostTail(flagsOf());
    const pids = ['web-0', 'web-1'].map(pidOf);
    box.file('sick-web-1', '');
    await expect.poll(site.web, PATIENT).toMatchObject({ ready: 2 });
    await site.goBack();

    // At once, so that the new web-2 is asked for while the old one still runs.
    await site.server.client.flex('app', { roles: { web: 3 } });
    await expect.poll(() => site.sidecar.stderr, PATIENT).toContain('app: The store has gone back');
    expect(site.server.stderr).toContain('The store has gone back');
    await expect.poll(site.web, PATIENT).toMatchObject({
      running: 3,
      ready: 2,
      why: expect.stringMatching(/^web-1: .*probe/),
    });
    rmSync(join(box.dir, 'sick-web-1'));
    await expect.poll(site.web, PATIENT).toMatchObject({ ready: 3 });
    expect([pids.every(isAlive), livingNames().length, lines('doubled')]).toEqual([true, 3, []]);

    // The driver's checkpoint was mended too, so a successor takes all three over.
    const launched = launches().length;
    await site.killSidecar();
    site.startSidecar();
    process.kill(pidOf('web-1'), 'SIGKILL');
    await site.settles(3, launched + 1);
  });

  it('doubles nothing if the sidecar has restarted too', async () => {
    const site = await withLostTail(flagsOf());
    const pid = pidOf('web-1');
    await site.killSidecar();
    await site.goBack();
    site.startSidecar();
    // Nobody knows any more which spec web-0 was launched with, so it starts again.
    await site.settles(2, 5);
    expect(isAlive(pid)).toBe(true);
  });

  it.each(['lives on', 'has restarted'])(
    "names a lost run's containers, and ends them before a new run launches, if the sidecar %s",
    async (fate) => {
      const site = await new Site(flagsOf()).open();
      await site.keep();
      await site.server.client.apply(spec(2));
      await site.settles(2, 2);
      const ids = (await site.server.client.instances('app')).instances.map(
        (each) => each.container,
      );
      if (fate === 'has restarted') await site.killSidecar();
      await site.goBack();
      if (fate === 'has restarted') site.startSidecar();

      const lost = async () => {
        const { checks } = JSON.parse((await box.herdwick('doctor', '--json')).stdout);
        return checks.filter(({ detail }) => detail.includes('has lost run'));
      };
      await expect.poll(lost, PATIENT).toMatchObject([{ result: 'failed' }]);
      const [{ detail }] = await lost();
      for (const id of ids)
        expect([detail, site.sidecar.stderr]).toEqual(Array(2).fill(expect.stringContaining(id)));
      expect(livingNames()).toEqual(['web-0', 'web-1']);

      await site.server.client.apply(spec(2));
      await site.settles(2, 4);
      await expect.poll(lost, PATIENT).toEqual([]);
    },
  );
}
