// One job on a virtual clock: the sidecar's batching and the functions' decisions are the real ones.
import type { Command, RmEvent } from '../../../lib/protocol/rm.ts';
import { ProgressWindow } from '../../../lib/sidecar/workers/progress-window.ts';
import { parseSpec } from '../../../lib/spec/schema/parse.ts';
import { revise } from '../../../lib/state/actions/revise.ts';
import { Draft } from '../../../lib/state/model/draft.ts';
import { indexOf } from '../../../lib/state/model/names.ts';
import { State } from '../../../lib/state/model/state.ts';
import { type Step, tick } from '../../../lib/state/model/step.ts';
import { nameMarkers } from '../../../lib/state/review/markers.ts';
import { decide } from '../../../lib/state/steps/decide.ts';
import { receive } from '../../../lib/state/steps/events.ts';
import { commandsAfter } from '../../../lib/state/views/commands.ts';
import { CHECKPOINT_S, CUT_OFF_S, type Job, RESTART_S, TICK_S, WORK } from './workload.ts';

export const MODES = {
  off: { mode: 'off' },
  angel: { mode: 'act', policies: ['angel'], minUnits: 300 },
  default: { mode: 'act' },
};

const EPOCH = 1_700_000_000_000;

export function play(job: Job, size: number, gang: boolean, mode: keyof typeof MODES) {
  let [now, state, cursor] = [0, State.EMPTY, undefined as string | undefined];
  const kills: { index: number; at: number }[] = [];
  const commit = (step: Step<unknown>) => {
    const draft = new Draft(state, EPOCH + 1000 * now);
    decide(draft, step);
    nameMarkers(draft);
    if (draft.changed) state = draft.build();
    for (const { kind, text, instance } of draft.reasons) {
      if (kind === 'slow' && text.endsWith('It is replaced.'))
        kills.push({ index: indexOf(instance!), at: now });
    }
  };

  const outbox: RmEvent[] = [];
  let timer: { at: number; call: () => void } | undefined;
  const after = (ms: number, call: () => void) => {
    timer = { at: now + ms / 1000, call };
    return () => (timer = undefined);
  };
  // With no checks, reports could change nothing, so the time that they take is saved.
  const window = new ProgressWindow({ now: () => now, random: () => 0, after }, (event) => {
    if (mode !== 'off') outbox.push(event);
  });

  const workers = Array.from({ length: size }, (_, host) => ({
    ...{ host, attempt: 0, saved: 0, from: 0, done: 0, busyMs: 0, startedAt: 0 },
    container: undefined as string | undefined,
  }));
  let [barred, nextHost] = [[] as string[], size];
  let waiting: [at: number, request: Extract<Command, { type: 'request' }>][] = [];
  const end = (worker, exitCode: number) => {
    window.flushOne(worker.container);
    outbox.push({ type: 'completed', container: worker.container, exitCode });
    worker.container = undefined;
  };

  function obey(command: Command) {
    if (command.type === 'blacklist') barred = command.hosts;
    if (command.type === 'request') waiting.push([now && now + RESTART_S, command]);
    if (command.type === 'cancel')
      waiting = waiting.filter(([, r]) => r.request !== command.request);
    if (command.type === 'release') {
      const worker = workers.find(({ container }) => container === command.container);
      if (worker) end(worker, 143);
    }
    if (command.type !== 'launch') return;
    const { container, instance } = command;
    const worker = workers[indexOf(instance)];
    const { saved, attempt } = worker;
    Object.assign(worker, { container, attempt: attempt + 1, startedAt: now });
    Object.assign(worker, { from: saved, done: saved, busyMs: 0 });
    outbox.push({ type: 'started', container });
  }

  /** This RM sends a worker back to its old host unless the blacklist forbids that. */
  function grant() {
    for (const [, { instance, request }] of waiting.filter(([at]) => at <= now)) {
      const worker = workers[indexOf(instance)];
      if (barred.includes(`h${worker.host}`)) worker.host = nextHost++;
      const size = { memoryMb: 256, vcores: 1 };
      outbox.push({
        type: 'allocated',
        container: request,
        request,
        host: `h${worker.host}`,
        ...size,
      });
    }
    waiting = waiting.filter(([at]) => at > now);
  }

  function exchange() {
    for (let seen = -1; outbox.length > 0 || seen !== state.version;) {
      const events = [...outbox.splice(0).entries()];
      if (events.length > 0) commit(receive({ app: 'job', run: 'run', after: cursor }, events));
      const reply = commandsAfter(state, cursor);
      [cursor, seen] = [reply.cursor, state.version];
      reply.commands.forEach(obey);
      grant();
    }
  }

  function work() {
    const speeds = workers.map(({ container, host, attempt, startedAt }, index) =>
      container ? job.speed(index, host, attempt, now - startedAt, now) : 0,
    );
    now += TICK_S;
    for (const [index, worker] of workers.entries()) {
      const { container } = worker;
      if (!container) continue;
      // In a gang all go at the pace of the slowest, and a wait at the barrier is not busy time.
      const pace = gang ? Math.min(...speeds) : speeds[index];
      worker.done = Math.min(WORK, worker.done + pace * TICK_S);
      worker.busyMs += 1000 * TICK_S * (speeds[index] ? pace / speeds[index] : 1);
      if ((now - worker.startedAt) % CHECKPOINT_S === 0) worker.saved = worker.done;
      const { done, from, busyMs, attempt } = worker;
      const report = { units: done - from, busyMs, total: WORK - from, at: EPOCH + 1000 * now };
      if (!job.isSilent(index, attempt, now))
        window.add({ type: 'progress', container, ...report });
      if (done === WORK) end(worker, 0);
    }
  }

  const worker = { command: 'train', instances: size, restart: 'on-failure', slow: MODES[mode] };
  const spec = parseSpec({ name: 'job', roles: { worker }, ...(gang && { gang: {} }) });
  commit(revise({ spec, run: 'run' }));
  const hosts = Array.from({ length: size + 2 }, (_, n) => ({ host: `h${n}`, usable: true }));
  outbox.push({ type: 'hosts', hosts });
  exchange();
  while (state.active && now < CUT_OFF_S) {
    work();
    if (timer && timer.at <= now) timer.call();
    if ((state.get('markers', 'timer')?.dueAt ?? Infinity) <= EPOCH + 1000 * now) commit(tick);
    exchange();
  }

  const caught = job.faults.map((faultAt, faulty) => {
    // A gang that stalls is restarted whole, whichever member answers for it.
    const cures = ({ index }) =>
      index === faulty || (gang && job.speed(0, 0, 1, 60, CUT_OFF_S) === 0);
    const kill = kills.find((each) => each.at >= faultAt && cures(each));
    return kill && kill.at - faultAt;
  });
  const actedAfter = caught.filter((seconds) => seconds !== undefined);
  return {
    seconds: state.app.ending?.outcome === 'succeeded' ? now : Infinity,
    wrongKills: kills.length - actedAfter.length,
    faults: caught.length,
    actedAfter,
  };
}
