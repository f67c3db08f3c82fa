// One caller and then 32, each posting one event after another to the same app on one server.
import { median } from './rig.ts';
import { Rm } from './rm.ts';
import { withServer } from './served.ts';

const CALLERS = 32;
const INSTANCES = 1000;
const ROUNDS = 5;
const TURN_MS = 2000;

export const callers = () =>
  withServer(async (server) => {
    const rm = await Rm.start(server, 'app', INSTANCES);
    const workers = rm.running.slice(0, CALLERS).map((container) => ({ container, ready: true }));
    const rounds = [];
    for (let round = -1; round < ROUNDS; round++) {
      const turns = { one: await turn(rm, workers.slice(0, 1)), many: await turn(rm, workers) };
      if (round >= 0) rounds.push(turns);
    }

    const many = rounds.map((round) => round.many);
    const details = {
      oneEventsPerSecond: median(rounds.map(({ one }) => one.perSecond)),
      manyEventsPerSecond: median(many.map(({ perSecond }) => perSecond)),
      eventsPerCommit: median(many.map(({ perCommit }) => perCommit)),
      longestWaitMs: Math.max(...many.map(({ longestMs }) => longestMs)),
    };
    return {
      details,
      figures: [
        [
          'Events a second, 32 callers against one',
          median(rounds.map(({ one, many }) => many.perSecond / one.perSecond)),
          { atLeast: 5 },
        ],
        [
          'Events of the least served caller against the mean, in the worst round',
          Math.min(...many.map(({ leastShare }) => leastShare)),
          { atLeast: 0.5 },
        ],
      ],
    };
  });

/** Each event turns its container's readiness over, so each has to be stored. */
async function turn({ rig: server, name: app, run, cursor: after }, workers) {
  const status = () => server.api('GET', `/v1/apps/${app}`);
  const before = await status();
  const began = performance.now();
  let longestMs = 0;
  const keepPosting = async (worker) => {
    let posted = 0;
    for (let sentAt; (sentAt = performance.now()) < began + TURN_MS; posted++) {
      worker.ready = !worker.ready;
      const events = [{ type: 'ready', ...worker }];
      const { rejected } = await server.webhook('events', { app, run, after, events });
      if (rejected.length > 0) throw new Error(rejected[0].reason);
      longestMs = Math.max(longestMs, performance.now() - sentAt);
    }
    return posted;
  };
  const counts = await Promise.all(workers.map(keepPosting));
  const seconds = (performance.now() - began) / 1000;

  const events = counts.reduce((sum, count) => sum + count);
  const { version } = await status();
  const stored = await readinessChanges(server, app, before.version);
  if (stored !== events) throw new Error(`${events} events were answered, and ${stored} stored.`);
  return {
    perSecond: events / seconds,
    perCommit: events / (version - before.version),
    leastShare: Math.min(...counts) / (events / workers.length),
    longestMs,
  };
}

async function readinessChanges(server, app, after) {
  let changes = 0;
  for (;;) {
    const { history, next } = await server.api('GET', `/v1/apps/${app}/history?after=${after}`);
    if (history.length === 0) return changes;
    changes += history.filter(({ kind }) => kind === 'ready').length;
    after = next;
  }
}
