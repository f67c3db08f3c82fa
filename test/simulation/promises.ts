// Checks what is promised to the programs, from what the cluster was told and from the records of
// containers, and never from the indexes and drifts by which the product keeps those promises.
import assert from 'node:assert/strict';
import type { Container } from '../../lib/state/model/records.ts';
import type { State } from '../../lib/state/model/state.ts';
import { statusOf } from '../../lib/state/views/status.ts';
import type { Commit } from './oracle.ts';
import type { World } from './world.ts';

const containersOf = (state: State) => [...state.rows('containers')].map(([, each]) => each);

/** What history says when a time limit is held against an app. None of them is under 5 s here. */
const BLAME = /within the update.timeout|at its timeout|ready.restartAfter|gave none in/;

export class Promises {
  /** When the functions have heard from a sidecar. */
  readonly heardAt = new Set<number>();
  /** By app and instance, the host on which it last ran with data. */
  readonly #dataHosts = new Map<string, string>();
  /** By run and instance, the paused update that had not reached it when its container ended. */
  readonly #spared = new Map<string, string>();

  constructor(private readonly world: World) {}

  check(commit: Commit) {
    const { before, after, changes } = commit;
    // A store that has gone back cannot know where the data was, or which update had paused.
    if (this.world.setbacks.happened) return;
    if (!before.exists || !after.exists || before.app.run !== after.app.run) return;
    this.#checkBlame(commit);
    const changed = changes.flatMap(([table, key, record]) =>
      table === 'containers' && record?.instance ? [[before.get(table, key), record]] : [],
    );
    for (const [old, now] of changed) if (now.endedIn && !old?.endedIn) this.#ended(commit, now);
    for (const [old, now] of changed) {
      const unready = now.state === 'running' && !now.ready;
      assert(unready || !now.unreadyReason, `${now.id} keeps the reason of a probe that is over`);
      if (now.launch && !old?.launch && now.state === 'starting') this.#launched(commit, now);
      if (now.release && !old?.release) this.#released(commit, now);
    }
    if (after.version % 4 === 0) this.#checkSettled(commit);
  }

  /** No time limit runs out while status calls the sidecar silent, or just after. */
  #checkBlame({ at, reasons }: Commit) {
    const { time, weather, oracle } = this.world;
    if (reasons.some(({ kind }) => kind === 'outage'))
      time.reach('a time limit outlasts an outage');
    const blame = reasons.find(({ text }) => BLAME.test(text));
    const then = at - 5000;
    if (!blame || weather.maxSkewMs > 0 || then <= oracle.firstHeardAt) return;
    const heard = [...this.heardAt].some((each) => each <= then && each > then - 50_000);
    assert(heard, `with no sidecar to see or act: ${blame.text}`);
  }

  #ended(
    { app, before, after }: Commit,
    { id, instance, role, host, launch, started, cause }: Container,
  ) {
    const seat = `${app} ${after.app.createdIn} ${instance}`;
    const withData = launch && after.get('specs', String(launch.revision))?.roles[role]?.data;
    if (started && withData && cause !== 'port-taken') this.#dataHosts.set(seat, host);
    else if (launch) this.#dataHosts.delete(seat);

    const pause = pauseOf(after, role);
    const { roll } = after.get('roles', role) ?? {};
    const commandIn = (revision?: number) =>
      after.get('specs', String(revision))?.roles[role]?.command;
    const worked = pause && launch && commandIn(launch.revision) === commandIn(roll.good);
    const spared = worked && pause === pauseOf(before, role);
    if (spared && !before.get('containers', id)?.release)
      this.#spared.set(`${after.app.run} ${instance}`, pause);
  }

  #launched({ app, after, reasons }: Commit, { instance, role, host, launch }: Container) {
    const { time } = this.world;
    const spec = after.get('specs', String(launch.revision));
    const dataHost = this.#dataHosts.get(`${app} ${after.app.createdIn} ${instance}`);
    if (spec.roles[role].data && dataHost && dataHost !== host) {
      time.reach('an instance leaves its data');
      const told = reasons.some(
        ({ kind, text }) => kind === 'data' && text.endsWith(`on ${dataHost}.`),
      );
      assert(told, `${instance} leaves its data on ${dataHost} without a word`);
    }
    const seat = `${after.app.run} ${instance}`;
    const pause = this.#spared.get(seat);
    this.#spared.delete(seat);
    if (!pause || pause !== pauseOf(after, role)) return;
    time.reach('an instance comes back on the revision that worked');
    assert.equal(
      launch.revision,
      after.must('roles', role).roll.good,
      `${instance} joins a failed update`,
    );
  }

  #released({ after, reasons }: Commit, { id, instance, role, launch }: Container) {
    const { ending } = after.app;
    if (role !== 'db' || !launch || !ending || ending.killing || ending.unordered) return;
    const stopped = reasons.some(
      ({ text }) => text === `Releasing ${id} of ${instance}: the run is ending.`,
    );
    if (!stopped || !after.roleSpec('web')?.after.db) return;
    const first = containersOf(after).find(
      (each) => each.role === 'web' && each.started && !each.endedIn,
    );
    this.world.time.reach('a role stops after the one that needs it');
    assert(!first, `db is stopped while ${first?.instance} still runs`);
  }

  /** An app that is settled has no program with an address that no peer has. */
  #checkSettled({ after, at }: Commit) {
    if (!after.active || !statusOf(after, at).settled) return;
    const live = containersOf(after).filter(({ instance, endedIn }) => instance && !endedIn);
    const present = new Set(
      live.map((c) => `${c.stableName ?? c.address ?? c.host}:${c.ports?.http}`),
    );
    for (const { id, instance, launch } of live) {
      const given = launch?.handout && this.world.cluster.programs.get(id)?.launch?.env.PEERS;
      const peers = after.get('specs', String(launch?.revision))?.roles;
      if (!given || peers?.web.restart !== 'always') continue;
      for (const address of given.split(',')) {
        assert(
          present.has(address),
          `it is settled, though ${instance} holds ${address}, which is gone`,
        );
      }
    }
  }
}

/** Names the role's paused update, if there is one with a revision to go back to. */
function pauseOf(state: State, role: string) {
  const { roll, template } = state.get('roles', role) ?? {};
  const good = roll?.paused && state.get('specs', String(roll.good));
  if (!good || good.gang || state.spec.gang) return undefined;
  const differs = good.roles[role].command !== state.roleSpec(role).command;
  const sameRoles = `${Object.keys(good.roles)}` === `${Object.keys(state.spec.roles)}`;
  return differs && sameRoles ? `${template} ${roll.beganIn} ${state.app.revision}` : undefined;
}
