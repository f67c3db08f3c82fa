// Moves that tests of whole apps share, on an RM that gives an instance its last ports again.
import { rollBack } from '../../lib/state/actions/rollback.ts';
import { app, SECOND, type World } from './world.ts';

export const READY = { command: 'true' };

interface Habits {
  /** The RM gives every container new ports. */
  forgetful?: boolean;
}

/** Grants an instance's request: on its first host or else its own, and with its last ports. */
export function grant(w: World, name: string, { forgetful = false, host = '', ...more } = {}) {
  const { hosts, ports, lastPorts = {} } = w.request(name);
  const fresh = (n: number) => 1000 + 2 * w.state.version + n;
  const given = ports.map((port, n) => [port, (!forgetful && lastPorts[port]) || fresh(n)]);
  const where = host || hosts[0] || `host-of-${name}`;
  return w.grant(name, where, { ports: Object.fromEntries(given), ...more });
}

/** Meets every request, and makes ready what is launched. */
export function up(w: World, habits: Habits = {}) {
  for (const { instance } of [...w.requests.values()]) grant(w, instance, habits);
  for (const { name, state, revision } of w.instances) {
    if (state === 'starting' && revision) w.report(name, 'ready');
  }
}

export function settle(w: World, rounds = 8, habits: Habits = {}) {
  for (let round = 0; round < rounds; round++) {
    for (const { name, state } of w.instances) if (state === 'releasing') w.end(name, 143);
    up(w, habits);
    w.advance(3 * SECOND);
  }
}

export function running(roles: Record<string, object>, rest = {}) {
  const w = app(roles, rest);
  settle(w, 3);
  return w;
}

export function back(w: World) {
  w.order((draft) => rollBack(draft, {}));
  return w.send();
}

/** The instance is being released, and its replacement crashes. */
export function crash(w: World, name: string) {
  w.end(name, 143);
  grant(w, name);
  w.report(name, 'started');
  return w.end(name, 1);
}

/** The instance's latest launch. */
export function launched(w: World, name: string) {
  return w.sent('launch').findLast(({ instance }) => instance === name);
}
