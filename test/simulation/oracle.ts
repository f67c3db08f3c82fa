// Knows every version of every app, from the commits as they land, and holds all else to that.
import assert from 'node:assert/strict';
import { parseCursor } from '../../lib/state/cursor.ts';
import type { Change } from '../../lib/state/records.ts';
import { Builder, State } from '../../lib/state/state.ts';
import { unpack } from '../../lib/store/codec.ts';
import type { Contents } from '../../lib/store/commits.ts';
import { isAmong, markersOf } from '../../lib/store/markers.ts';
import { checkGeneration, checkPlacement, checkRecords } from '../state/invariants.ts';
import type { Item } from './expressions.ts';
import type { World } from './world.ts';

/** Reasons in history that mark a rare branch. */
const RARE_REASONS = {
  unknown: 'an ending comes before its grant',
  overdue: 'a stop is overdue',
  blacklist: 'the blacklist changes',
  rollback: 'a spec is rolled back',
};

const RARE_TEXTS = {
  'it is surplus': 'a grant is surplus',
  'The RM no longer has it': 'an inventory lacks a container',
  'at its timeout': 'a gang times out',
  'is paused': 'an update is paused',
};

/** Records never change, and most are shared between versions. */
const texts = new WeakMap<object, string>();

function textOf(state: State): string {
  if (texts.has(state)) return texts.get(state);
  let text = '';
  for (const [table, key, record] of state.dump()) {
    const shared = typeof record === 'object';
    const json = (shared && texts.get(record)) || JSON.stringify(record);
    if (shared) texts.set(record, json);
    text += `${table} ${key} ${json}\n`;
  }
  texts.set(state, text);
  return text;
}

export class Oracle {
  /** The containers that were given up with their host. */
  readonly lost = new Set<string>();
  /** All but those of the liveness items. */
  writes = 0;
  /** By app, the state at each version. */
  readonly #versions = new Map<string, State[]>();
  /** The keys of the orders, and the names of the messages, that have taken effect. */
  readonly #applied = new Set<string>();

  constructor(private readonly world: World) {
    world.table.watch = (pk, sk, item) => world.time.guard(() => this.#written(pk, sk, item));
  }

  latest(app: string): State {
    return this.#versions.get(app)?.at(-1) ?? State.EMPTY;
  }

  /** Whatever a function believes, warm or cold, is what the log held at that version. */
  checkLoaded(app: string, state: State) {
    const truth = state.version === 0 ? State.EMPTY : this.#versions.get(app)?.[state.version];
    assert(truth, `a function has a version of ${app} that was never committed`);
    assert.equal(textOf(state), textOf(truth), `a function has a wrong state of ${app}`);
  }

  /** Called as a function begins on a request. Returns the check of its reply. */
  expect({ url, method, headers, text }) {
    const [, , area, name, route] = new URL(url).pathname.split('/');
    const call = text && JSON.parse(text);
    const app = area === 'rm' ? call.app : name;
    const before = this.latest(app);
    return ({ status, body }) => {
      assert(![400, 401, 500].includes(status), `${method} ${url} gives ${body}`);
      if (body?.includes('It is not known whether'))
        this.world.time.reach('a commit meets the floor');
      if (name === 'events' && /not-found|wrong-run/.test(status >= 400 && body))
        this.#checkOver(call, before);
      if (status >= 300 || !app || !body) return;
      if (area === 'rm')
        return name === 'events' && this.#checkStored(call, before, JSON.parse(body));
      const key = headers.get('idempotency-key');
      if (key) assert(this.#applied.has(`key ${key}`), `the order ${key} was lost`);
      if (route === 'messages')
        return assert(this.#applied.has(`message ${call.name}`), `${call.name} was lost`);
      const { version, run, revision } = JSON.parse(body);
      assert(key || version >= before.version, `${method} ${url} saw an old version`);
      assert(version <= this.latest(app).version, `${method} ${url} tells of an unstored version`);
      if (key) return;
      const stored = this.#versions.get(app)[version].app;
      assert.deepEqual([run, revision], [stored.run, stored.revision]);
    };
  }

  /** A sidecar that is told this drops the run for good. */
  #checkOver({ app, run }, before: State) {
    const meanwhile = this.#versions.get(app).slice(before.version);
    assert(
      meanwhile.some((state) => state.get('app', '')?.run !== run),
      `the run ${run} was disowned`,
    );
  }

  #checkStored({ app, run, epoch, events, after }, before: State, { reset, more, cursor }) {
    const { time } = this.world;
    assert(epoch >= (before.get('app', '')?.epoch ?? 0), `the stale epoch ${epoch} was accepted`);
    if (reset && after) time.reach('a cursor is too old');
    if (more) time.reach('commands take several pages');
    else
      assert(parseCursor(cursor).base >= before.version, `the commands of ${app} were out of date`);
    const state = this.latest(app);
    if (state.get('app', '')?.run !== run || state.app.rmEnded) return;
    for (const { type, container } of events) {
      const known = state.get('containers', container ?? '');
      const lost = type === 'completed' ? !known?.endedIn : type === 'allocated' && !known?.host;
      assert(!lost, `the acknowledged ${type} of ${container} was lost`);
    }
  }

  #written(pk: string, sk: string, item?: Item) {
    const { time } = this.world;
    time.trace(`${item ? 'put' : 'delete'} ${pk} ${sk}`);
    if (pk !== 'liveness') this.writes++;
    const [kind, app] = pk.split('#');
    if (kind === 'log' && item) return this.#landed(app, Number(sk), item);
    if (kind === 'log') time.reach('a commit is trimmed');
    if (item || kind === 'log' || kind === 'snapshot') return;
    for (const app of this.#versions.keys()) this.#checkMarkers(app);
  }

  #landed(app: string, version: number, item: Item) {
    const { time } = this.world;
    const before = this.latest(app);
    // It has filled a trimmed slot, and must never be read.
    if (version <= before.version) return time.reach('a stray commit lands');
    assert.equal(version, before.version + 1);

    const { changes, reasons } = unpack<Contents>(item.data.B);
    const builder = new Builder(before, version);
    for (const change of changes) builder.apply(change);
    const after = builder.build();
    if (version === 1) this.#versions.set(app, [State.EMPTY]);
    this.#versions.get(app).push(after);

    if (changes.length === 0) time.reach("a stalled writer's version is taken");
    for (const { kind, text } of reasons) {
      time.trace(`${app} v${version}: ${text}`);
      if (kind in RARE_REASONS) time.reach(RARE_REASONS[kind]);
      for (const part in RARE_TEXTS) if (text.includes(part)) time.reach(RARE_TEXTS[part]);
    }
    for (const change of changes) this.#checkChange(before, after, change);
    this.#checkMarkers(app);
    if (!after.exists) return;
    // It takes a pass over the app, and what it finds would last.
    if (version % 4 === 0) checkRecords(after, time.now);
    checkPlacement(before, after);
    checkGeneration(before, after);
  }

  #checkChange(before: State, after: State, [table, key, record]: Change) {
    if (!record) return;
    const isNew = JSON.stringify(record) !== JSON.stringify(before.get(table, key));
    if (table === 'keys' && isNew) this.#once(`key ${key}`);
    if (table === 'messages' && !before.get(table, key) && record === after.get(table, key)) {
      this.#once(`message ${record.name}`);
    }
    if (table !== 'containers') return;
    assert(record.endedIn || !before.get(table, key)?.endedIn, `${key} has come back`);
    if (record.state === 'lost') this.lost.add(key);
    assert(
      record.state !== 'ended' || !this.world.cluster.programs.has(key),
      `${key} is taken for ended, but is live`,
    );
  }

  #once(effect: string) {
    assert(!this.#applied.has(effect), `the ${effect} was applied twice`);
    this.#applied.add(effect);
  }

  /** Without its marker, no tick or poll would ever find the app. */
  #checkMarkers(app: string) {
    for (const marker of markersOf(this.latest(app), app, 0)) {
      const items = this.world.table.partitions.get(marker.pk) ?? [];
      const keys = items.map(({ pk, sk }) => ({ pk: pk.S, sk: sk.S }));
      assert(isAmong(keys, marker), `the marker ${marker.pk} ${marker.sk} is missing`);
    }
  }
}
