// The owner of the two apps and the client of one. All that it is told goes into the journal.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { Client } from '../../lib/client/client.ts';
import { conditionOf } from '../../lib/protocol/condition.ts';
import { isProblem } from '../../lib/protocol/problem.ts';
import { SHRINKS_FROM_THE_TOP } from '../chaos/judge.ts';
import { ETCD } from '../stock/services.ts';
import { ROOT, TOKEN } from '../support/bin.ts';
import { Random } from '../support/random.ts';
import type { Journal } from './journal.ts';
import { GANG_SIZE } from './judge.ts';

export const APPS = ['etcd', 'gang'];
const ETCD_SIZE = 3;
const MAX_WEB = 4;
/** How long a member of etcd may take to catch up with the others. */
const CATCH_UP_MS = 30_000;
const LOOK_TIMEOUT_MS = 3_000;

const instancesOf = (role, length) => Array.from({ length }, (_, index) => `${role}-${index}`);

export class User {
  #web = 2;
  #writes = 0;
  /** The last address of each member of etcd, which a client keeps while that is down. */
  readonly #members = new Map<string, string>();
  readonly #random: Random;
  /** It repeats a call, under the same key, through any outage. */
  readonly #patient: Client;
  /** It gives up soon, so that a silent server does not hide what the other would say. */
  readonly #hasty: Client;
  #writing?: Promise<void>;
  #auditing = false;

  constructor(
    url: string,
    seed: number,
    private readonly journal: Journal,
  ) {
    this.#random = new Random('flexes', seed);
    this.#patient = new Client({ url, token: TOKEN, onOutage() {} });
    this.#hasty = new Client({ url, token: TOKEN, timeoutMs: LOOK_TIMEOUT_MS, retryMs: 0 });
  }

  get wanted(): string[] {
    const sizes = { etcd: ETCD_SIZE, rank: GANG_SIZE, web: this.#web };
    return Object.entries(sizes).flatMap(([role, size]) => instancesOf(role, size));
  }

  async apply(): Promise<void> {
    await this.#patient.apply(parse(readFileSync(join(ROOT, 'examples/etcd.yaml'), 'utf8')));
    const command = [join(import.meta.dirname, 'worker.sh')];
    await this.#patient.apply({
      name: 'gang',
      gang: { roles: ['rank'], restarts: 'unlimited' },
      roles: {
        rank: { command, instances: GANG_SIZE },
        web: { command, env: SHRINKS_FROM_THE_TOP, instances: this.#web },
      },
    });
  }

  async stop(): Promise<void> {
    for (const app of APPS) await this.#patient.stop(app);
  }

  /** By a difference, so that no later flex makes up for one that is lost or applied twice. */
  async flex(): Promise<void> {
    const from = this.#web;
    const up = from === 1 || (from < MAX_WEB && this.#random.chance(0.5));
    const to = from + (up ? 1 : -1);
    this.journal.add({ type: 'flex-sent', role: 'web', from, to });
    await this.#patient.flex('gang', { roles: { web: up ? '+1' : '-1' } });
    this.journal.add({ type: 'flex-acknowledged' });
    this.#web = to;
    await this.readSize();
  }

  async readSize(): Promise<void> {
    const { desired } = (await this.#patient.status('gang')).roles.web;
    this.journal.add({ type: 'size', role: 'web', desired });
  }

  /** Either sign of health counts as green. A look that gets no answer says nothing. */
  async look(app: string): Promise<void> {
    try {
      const status = await this.#hasty.status(app);
      const green = status.settled || conditionOf(status) === 'running';
      const counts = Object.entries(status.roles).map(([role, { ready }]) => [role, ready]);
      this.journal.add({ type: 'status', app, green, ready: Object.fromEntries(counts) });
      if (app !== 'etcd') return;
      for (const { instance, address, ports } of await this.#hasty.all(app, 'endpoints', {}, {})) {
        this.#members.set(instance, `${address}:${ports.client}`);
      }
    } catch (error) {
      if (!isProblem(error, 'unavailable') && !isProblem(error, 'no-answer')) throw error;
    }
  }

  /** One write to etcd, tried at each member in turn. */
  async write(): Promise<void> {
    if (!this.#auditing) await (this.#writing = this.#write(`key-${this.#writes++}`));
  }

  /** Journals each member's copy. No write is made meanwhile, so each must be whole. */
  async audit(): Promise<void> {
    this.#auditing = true;
    await this.#writing;
    const written = this.journal.of('written');
    for (const instance of instancesOf('etcd', ETCD_SIZE)) {
      let keys = new Set();
      const isWhole = () => written.every(({ key }) => keys.has(key));
      for (const end = Date.now() + CATCH_UP_MS; !isWhole() && Date.now() < end; await sleep(100)) {
        keys = new Set(await ETCD.dump(this.#members.get(instance)).catch(() => []));
      }
      this.journal.add({ type: 'copy', instance, keys: [...keys] });
    }
    this.#auditing = false;
  }

  async #write(key: string): Promise<void> {
    const members = [...this.#members.values()];
    for (const turn of members.keys()) {
      const write = ETCD.write(members[(this.#writes + turn) % members.length], key);
      if (await write.catch(() => false)) {
        return this.journal.add({ type: 'written', app: 'etcd', key });
      }
    }
    this.journal.add({ type: 'refused', app: 'etcd', key });
  }
}
