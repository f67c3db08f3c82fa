// Real steps, and a ledger on top of them in which a lost or doubled step shows.
import { createHash } from 'node:crypto';
import { parseSpec } from '../../lib/spec/schema/parse.ts';
import { revise } from '../../lib/state/actions/revise.ts';
import { flex } from '../../lib/state/actions/sizes.ts';
import type { State } from '../../lib/state/model/state.ts';
import { receive } from '../../lib/state/steps/events.ts';
import { destroy, kill } from '../../lib/state/steps/lifecycle.ts';
import { order } from '../../lib/state/steps/order.ts';
import { commandsAfter } from '../../lib/state/views/commands.ts';
import type { Store } from '../../lib/store/store.ts';

export function create(store: Store, app = 'shop', { instances = 0, ...rest } = {}) {
  const spec = parseSpec({ name: app, roles: { web: { command: 'true', instances } }, ...rest });
  return store.update(app, revise({ spec, run: store.clock.id() }));
}

export function resize(store: Store, app: string, web: number | string, key?: string) {
  const act = (draft) => flex(draft, { roles: { web }, remove: [] });
  return store.update(app, order(app, act, key ? { once: { key, fingerprint: '' } } : {}));
}

export async function post(store: Store, app: string, events = [], after?: string) {
  const { run } = (await store.read(app)).app;
  return store.update(app, receive({ app, run, after }, [...events.entries()]));
}

/** An app that its RM has heard of and that wants nothing. */
export async function createIdle(store: Store, app: string, rest = {}) {
  const { state } = await create(store, app, rest);
  return post(store, app, [], commandsAfter(state, undefined).cursor);
}

export async function end(store: Store, app: string) {
  await store.update(app, order(app, kill));
  await post(store, app, [{ type: 'rm-ended', state: 'killed', message: '' }]);
}

export async function remove(store: Store, app: string) {
  await end(store, app);
  return store.update(app, (draft) => ({ result: destroy(draft) }));
}

export const ledger = (state: State) => state.get('checkpoint', '')?.split(' ') ?? [];

/** Adds to the ledger. With `once`, the entry is also the step's idempotency key. */
export function enter(store: Store, entry: string, { app = 'shop', once = false } = {}) {
  const act = (draft) => draft.put('checkpoint', '', [...ledger(draft), entry].join(' '));
  return store.update(app, order(app, act, once ? { once: { key: entry, fingerprint: '' } } : {}));
}

export async function enterEach(store: Store, entries: Iterable<string>) {
  for (const entry of entries) await enter(store, entry);
}

/** Text that compresses to three quarters, and no further. */
export function noise(chars: number, seed: unknown = '') {
  const hash = createHash('shake256', { outputLength: (chars * 3) / 4 });
  return hash.update(String(seed)).digest('base64');
}

/** One commit that makes the state larger. */
export function pad(store: Store, row: string, chars: number) {
  return store.update('shop', (draft) => ({
    result: draft.put('lastFailures', row, noise(chars, row)),
  }));
}

export const range = (length: number) => Array.from({ length }, (_, i) => String(i));

export const dump = (state: State) => JSON.stringify([state.version, ...state.dump()]);
