// Someone who keeps flexing an app, and remembers what was acknowledged.
import { join } from 'node:path';
import { Client } from '../../lib/client/client.ts';
import { Random } from '../support/random.ts';
import { TOKEN } from '../support/bin.ts';
import { SHRINKS_FROM_THE_TOP } from './judge.ts';
import type { Site } from './site.ts';

const APP = 'chaos';
/** `db` is never flexed, so nothing but a kill excuses an ending there. */
const FIRST_SIZES = { db: 4, web: 8, batch: 4 };
const FLEXED = ['web', 'batch'];
const MAX_SIZE = 16;
const MAX_STEP = 4;

/** Only catches a call that never gets through. */
const MAX_OUTAGE_MS = 240_000;

export class User {
  readonly sizes = { ...FIRST_SIZES };
  /** Flexes that had to be sent more than once. */
  repeated = 0;
  readonly #random: Random;
  readonly #client: Client;
  #failedTries = 0;

  constructor(
    private readonly site: Site,
    seed: number,
    private readonly signal: AbortSignal,
  ) {
    this.#random = new Random('flexes', seed);
    this.#client = new Client({
      url: site.url,
      token: TOKEN,
      retryMs: 0,
      onOutage: (problem, awayMs) => {
        this.#failedTries++;
        if (awayMs > MAX_OUTAGE_MS) throw problem;
      },
    });
  }

  get instances(): string[] {
    return Object.entries(this.sizes).flatMap(([role, length]) =>
      Array.from({ length }, (_, index) => `${role}-${index}`),
    );
  }

  async apply(): Promise<void> {
    const role = {
      command: ['bash', join(import.meta.dirname, 'worker.sh'), this.site.dir],
      env: SHRINKS_FROM_THE_TOP,
      // Longer than any pause, so that a worker always hears its SIGTERM.
      stop: { grace: '2m' },
      // The defaults would spend most of a run waiting.
      failures: { shortLife: '1s', backoff: '100ms' },
      placement: { escalateAfter: '2s' },
    };
    const roles = Object.entries(this.sizes).map(([name, instances]) => [
      name,
      { ...role, instances },
    ]);
    const spec = { name: APP, roles: Object.fromEntries(roles) };
    await this.#client.apply(spec, { signal: this.signal });
  }

  /** By a difference, so that no later flex makes up for one that is lost or applied twice. */
  async flex(): Promise<void> {
    const { signal } = this;
    const role = this.#random.pick(FLEXED);
    const from = this.sizes[role];
    const step = this.#random.between(1, MAX_STEP);
    const up = from < step || (from + step <= MAX_SIZE && this.#random.chance(0.5));
    const to = up ? from + step : from - step;

    this.#failedTries = 0;
    this.site.journal.add({ type: 'flex-sent', role, from, to });
    await this.#client.flex(APP, { roles: { [role]: `${up ? '+' : '-'}${step}` } }, { signal });
    this.site.journal.add({ type: 'flex-acknowledged' });
    this.sizes[role] = to;
    if (this.#failedTries > 0) this.repeated++;

    // Two errors could cancel out before the processes are next counted.
    const { desired } = (await this.#client.status(APP, { signal })).roles[role];
    if (desired !== to) {
      throw new Error(`${role} was flexed from ${from} to ${to}, but its size is ${desired}.`);
    }
  }
}
