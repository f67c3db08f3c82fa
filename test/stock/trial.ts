// One example under trial: its owner's commands, the faults, and the judge that watches both.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import type { Client } from '../../lib/client/client.ts';
import type { InstanceView } from '../../lib/protocol/api.ts';
import type { SharedYarn } from '../drivers/yarn/cluster.ts';
import { ROOT, Sandbox } from '../support/bin.ts';
import { eventually, Judge } from './judge.ts';
import { mainProcess, processesOf } from './processes.ts';
import { type Change, PASSWORD, type Service } from './services.ts';

const HISTORY_SHOWN = 60;

export const exampleOf = ({ name }: Service): string =>
  readFileSync(join(ROOT, `examples/${name}.yaml`), 'utf8');

export function edited(text: string, edits: Change['edits']): string {
  return edits.reduce((result, [from, to]) => {
    expect(result).toContain(from);
    return result.replace(from, () => to);
  }, text);
}

export interface Site {
  box: Sandbox;
  client: Client;
  /** The server's data folder. */
  data: string;
}

/** One `herdwick serve` for a group of tests: on YARN if given one, and else with three hosts. */
export function useSite(shared?: SharedYarn): Site {
  const site = {} as Site;
  beforeAll(async () => {
    site.box = new Sandbox();
    const driver = shared ? ['--driver', 'yarn', '--no-yarn-holder'] : ['--hosts', '3'];
    const { client, data } = await site.box.serve(driver, shared?.yarn.env);
    Object.assign(site, { client, data });
  });
  afterAll(() => site.box?.close());
  return site;
}

export type Step = (trial: Trial) => Promise<unknown>;

export class Trial {
  judge: Judge;
  /** The text of the last spec that worked. */
  spec: string;
  readonly app: string;
  readonly #containers = new Set<string>();

  private constructor(
    readonly site: Site,
    readonly service: Service,
  ) {
    this.app = service.name;
    this.spec = exampleOf(service);
  }

  /** Starts the example and takes the steps. After each it must be settled, serving and whole. */
  static async run(site: Site, service: Service, steps: Step[]): Promise<void> {
    const trial = new Trial(site, service);
    const secrets = join(site.box.dir, '.config/herdwick/secrets', service.name);
    mkdirSync(secrets, { recursive: true });
    writeFileSync(join(secrets, 'password'), PASSWORD);
    await trial.apply(trial.spec);
    trial.judge = new Judge(service, site.client);
    let current = 'the start';
    try {
      await trial.recovers();
      for (const step of steps) {
        current = step.name;
        await step(trial);
        await trial.recovers();
      }
      current = 'the end';
      await trial.stop();
    } catch (error) {
      throw new Error(`At ${current}: ${error.message}\n${await trial.#story()}`, { cause: error });
    } finally {
      await trial.judge.close();
      await site.box.herdwick('stop', trial.app);
      await site.box.herdwick('destroy', trial.app);
    }
  }

  /** Runs a command on this app. */
  order(command: string, ...args: string[]): Promise<void> {
    return this.#herdwick(command, this.app, ...args);
  }

  apply(text: string): Promise<void> {
    return this.#herdwick('apply', this.site.box.file(`${this.app}.yaml`, text));
  }

  status() {
    return this.site.client.status(this.app);
  }

  async instances(roles = Object.keys(this.service.programs)): Promise<InstanceView[]> {
    const all = await this.site.client.all(this.app, 'instances', {}, {});
    for (const { container } of all) if (container) this.#containers.add(container);
    return all.filter(({ role }) => roles.includes(role));
  }

  async settles(): Promise<void> {
    const settled = { state: 'running', settled: true };
    await eventually(async () => expect(await this.status()).toMatchObject(settled));
  }

  async recovers(): Promise<void> {
    await this.settles();
    await this.judge.serves();
    await this.judge.audit();
  }

  /** Waits until each of these has had another container, which is ready or has succeeded. */
  async replaced(before: InstanceView[]): Promise<void> {
    const pending = async () => {
      const now = await this.instances(before.map(({ role }) => role));
      const isBack = ({ name, attempt }: InstanceView): boolean => {
        const next = now.find((each) => each.name === name);
        return next?.attempt > attempt && (next.ready || next.state === 'succeeded');
      };
      return before.filter((each) => !isBack(each)).map(({ name }) => name);
    };
    expect(before).not.toEqual([]);
    await eventually(async () => expect(await pending(), 'not replaced').toEqual([]));
  }

  /** Restarts one role, or all of them, and waits for the new containers. */
  async restart(role?: string): Promise<void> {
    const before = await this.instances(role ? [role] : undefined);
    await this.order('restart', ...(role ? [role] : []));
    await this.replaced(before);
  }

  /** Sends SIGKILL to an instance's program, and waits for its successor. */
  async kill(name: string): Promise<void> {
    const victim = (await this.instances()).find((each) => each.name === name);
    process.kill(mainProcess(victim.container, this.service.programs[victim.role]), 'SIGKILL');
    await this.replaced([victim]);
  }

  /** Every program must end of its own accord, and leave nothing running. */
  async stop(): Promise<void> {
    await this.instances();
    await this.order('stop');
    const { state, roles } = await this.status();
    expect(state).toBe('stopped');
    const forced = Object.keys(roles).filter((role) => roles[role].killed !== 0);
    expect(forced, 'killed at the end of the grace').toEqual([]);
    await eventually(() => expect(processesOf([...this.#containers])).toEqual([]));
  }

  async #herdwick(...args: string[]): Promise<void> {
    const { code, stderr } = await this.site.box.herdwick(...args);
    if (code !== 0) throw new Error(`herdwick ${args.join(' ')} exited ${code}: ${stderr}`);
  }

  async #story(): Promise<string> {
    const status = await this.site.box.herdwick('status', this.app);
    const history = await this.site.box.herdwick('history', this.app);
    return [status.stdout, ...history.stdout.split('\n').slice(-HISTORY_SHOWN)].join('\n');
  }
}
