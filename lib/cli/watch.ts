import type { Client } from '../client/client.ts';
import { follow } from '../client/follow.ts';
import { outlast } from '../client/outage.ts';
import { isFinal, type Status } from '../protocol/api.ts';
import { fewInstances } from './instances.ts';
import { liveLines } from './live.ts';
import { outageTeller, print, printJson, tell } from './output.ts';
import { renderEntry } from './render/history.ts';
import { isTerminal, lookOf } from './render/look.ts';
import { renderCounts, renderReasons } from './render/progress.ts';
import { RECENT_ENTRIES, renderScreen, type Scene } from './render/screen.ts';
import { renderStatus } from './render/status.ts';

/** How far back the first look at history goes: enough to show a small app's start. */
const RECENT_VERSIONS = 20;

/** Keeps the clocks on screen moving between changes. */
const REDRAW_MS = 1_000;

interface WatchOptions {
  json?: boolean;
  signal?: AbortSignal;
  footer?: readonly string[];
}

/** Shows an app until its run is final or the signal aborts, and returns the last status seen. */
export async function watchApp(
  client: Client,
  app: string,
  options: WatchOptions = {},
): Promise<Status> {
  const first = await client.status(app);
  if (options.json) return watchSilently(client, first, options);
  return (isTerminal(process.stdout) ? watchOnScreen : watchInLines)(client, first, options);
}

async function watchSilently(
  client: Client,
  status: Status,
  { signal, footer = [] }: WatchOptions,
): Promise<Status> {
  footer.forEach(tell);
  const { onOutage, recovered } = outageTeller();
  for await ({ status } of follow(client, status, { signal, onOutage })) recovered();
  printJson(status);
  return status;
}

async function watchInLines(
  client: Client,
  status: Status,
  { signal, footer = [] }: WatchOptions,
): Promise<Status> {
  print(footer);
  const { onOutage, recovered } = outageTeller();
  let shown: string[] = [];
  for await (const update of followRun(client, status, { signal, onOutage })) {
    recovered();
    status = update.status;
    const look = lookOf(process.stdout);
    print(update.entries.flatMap((entry) => renderEntry(entry, look)));
    const lines = [renderCounts(status), ...renderReasons(status, look.now)];
    if (isFinal(status.state)) print(renderStatus(status, [], look));
    else print(lines.filter((line) => !shown.includes(line)));
    shown = lines;
  }
  return status;
}

async function watchOnScreen(
  client: Client,
  first: Status,
  { signal, footer = [] }: WatchOptions,
): Promise<Status> {
  const scene: Scene = { status: first, instances: [], recent: [], footer };
  const live = liveLines(process.stdout);
  const draw = (): void => live(renderScreen(scene, lookOf(process.stdout)).join('\n'));
  const onOutage = ({ message }: Error): void => void (scene.outage = message);
  const timer = setInterval(draw, REDRAW_MS);
  process.stdout.on('resize', draw);
  try {
    for await (const { status, entries } of followRun(client, first, { signal, onOutage })) {
      const { height } = lookOf(process.stdout);
      const read = (): Promise<Scene['instances']> => fewInstances(client, status, height, signal);
      scene.status = status;
      scene.recent = [...scene.recent, ...entries].slice(-RECENT_ENTRIES);
      scene.instances = await outlast(read, { signal, onOutage });
      scene.outage = undefined;
      draw();
    }
  } catch (error) {
    if (!signal?.aborted) throw error;
  } finally {
    clearInterval(timer);
    process.stdout.off('resize', draw);
    // The last frame stays on screen, where the footer's advice would no longer hold.
    Object.assign(scene, { footer: [], outage: undefined });
    draw();
    live.done();
  }
  return scene.status;
}

/** With recent history, but none from earlier runs. */
const followRun: typeof follow = async function* (client, first, options) {
  const historyAfter = Math.max(0, first.version - RECENT_VERSIONS);
  for await (const { status, entries } of follow(client, first, { ...options, historyAfter })) {
    yield { status, entries: entries.filter(({ at }) => at >= first.startedAt) };
  }
};
