// The real routes and store code, as several function instances behind one address.
import { createApp } from '../../functions/app.ts';
import { Problem } from '../../lib/protocol/problem.ts';
import { Cache } from '../../lib/store/cache.ts';
import { Store } from '../../lib/store/store.ts';
import { Table } from '../../lib/store/table.ts';
import { storeWire } from './store-wire.ts';
import { Process, SECOND } from './timeline.ts';
import type { World } from './world.ts';

export const TOKEN = 'token';
export const SECRET = `whsec_${btoa('a secret for the simulator')}`;
export const ORIGIN = 'http://functions.invalid';

/** A long poll looks less often than in production, as idle reads would be most of a run's cost. */
const RECHECK_MS = 13 * SECOND;

let report: (error: unknown) => void;
const routes = createApp({
  store: (c) => c.env.store,
  token: TOKEN,
  webhookSecret: SECRET,
  report: (error) => report(error),
});

interface Instance {
  process: Process;
  cache: Cache;
  store(): Store;
  /** Fails each call that it is serving. */
  calls: Set<() => void>;
}

export class Functions {
  readonly #instances: (Instance | undefined)[];
  readonly #upkeep;
  #started = 0;
  /** The calls of sidecars that are being served, and when there last was one. */
  readonly #signed = new Set<() => void>();
  #signedAt = 0;

  constructor(private readonly world: World) {
    const { random } = world.time;
    this.#instances = Array(random.between(1, 4)).fill(undefined);
    this.#upkeep = {
      minTailUnits: random.pick([5, 30, 300]),
      keptCommits: random.pick([0, 0, 5]),
      retentionMs: random.pick([0, 0, 20 * SECOND]),
    };
    // A caller is told of a problem. Anything else is a bug.
    report = (error) => error instanceof Problem || world.time.fail(error as Error);
  }

  cached(app: string) {
    return this.#instances.flatMap((instance) => instance?.cache.states.get(app)?.state ?? []);
  }

  /** For how long no function has had a call from a sidecar. */
  get silenceMs() {
    return this.#signed.size > 0 ? 0 : this.world.time.now - this.#signedAt;
  }

  recycleOne() {
    this.#crash(this.world.time.random.between(0, this.#instances.length - 1));
  }

  fetch = (caller: Process, request) =>
    new Promise<Response>((resolve, reject) => {
      const { time, weather } = this.world;
      const latency = () => time.random.between(1, 30);
      const cutOff = () => caller.after(latency(), () => reject(new Error('fetch failed')));
      if (weather.brings('callIsLost')) return cutOff();
      time.after(weather.brings('callIsLate') ? weather.duration() : latency(), () => {
        this.#serve(caller, request, cutOff, (response) => {
          if (weather.brings('replyIsLost')) cutOff();
          else caller.after(latency(), () => resolve(response));
        });
      });
    });

  #serve(caller: Process, request, cutOff: () => void, answer: (response: Response) => void) {
    const { time, replies } = this.world;
    const slot = time.random.between(0, this.#instances.length - 1);
    const { process, store, calls } = (this.#instances[slot] ??= this.#start(slot));
    const what = `${caller.name} > ${process.name} ${request.method} ${request.url.slice(ORIGIN.length)}`;
    calls.add(cutOff);
    if (caller.name.startsWith('sidecar')) this.#signed.add(cutOff);
    process.after(0, async () => {
      const checkReply = replies.expect(request);
      // The server does not learn that its caller has given up.
      const { url, method, headers, text: body } = request;
      const response = await routes.fetch(new Request(url, { method, headers, body }), {
        store: store(),
      });
      time.trace(`${what} ${body ?? ''} = ${response.status} ${response.body}`);
      time.guard(() => checkReply(response));
      calls.delete(cutOff);
      this.#ended(cutOff);
      answer(response);
    });
  }

  #start(slot: number): Instance {
    const { time, weather, oracle, clocks } = this.world;
    const process = new Process(
      time,
      `function-${++this.#started}`,
      weather.skew(),
      clocks.on(`functions ${slot}`),
    );
    const cache = new Cache();
    const offer = cache.states.offer.bind(cache.states);
    cache.states.offer = (app, confirmed) => {
      time.guard(() => oracle.checkLoaded(app, confirmed.state));
      offer(app, confirmed);
    };
    const note = cache.heard.set.bind(cache.heard);
    cache.heard.set = (key, heard) => {
      if (key.startsWith('rm#')) this.world.promises.heardAt.add(heard.at);
      return note(key, heard);
    };
    const wire = storeWire(this.world, process, () => process.dead || this.#crash(slot));
    const options = {
      table: new Table(wire),
      cache,
      clock: process,
      upkeep: this.#upkeep,
      neverFrozen: true,
    };
    const open = () =>
      Object.assign(new Store({ ...options, defer() {}, report }), { recheckMs: RECHECK_MS });
    // On Node.js one store serves every request. On Workers they share only the cache.
    const shared = time.random.chance(0.5) && open();
    return { process, cache, store: () => shared || open(), calls: new Set() };
  }

  #crash(slot: number) {
    const instance = this.#instances[slot];
    this.#instances[slot] = undefined;
    instance?.process.kill();
    for (const cutOff of instance?.calls ?? []) {
      this.#ended(cutOff);
      cutOff();
    }
  }

  #ended(call: () => void) {
    if (this.#signed.delete(call)) this.#signedAt = this.world.time.now;
  }
}
