// A function instance that serves one events call, given as its argument, and then a status. It
// prints what they took. It is plain JavaScript on the built functions, so no compiler is counted.
import { GCProfiler, getHeapStatistics } from 'node:v8';
import { Webhook } from 'standardwebhooks';

const profiler = new GCProfiler();
profiler.start();
const { createFunctions } = await import('../../dist/server.js');
const functions = createFunctions();
const { env } = process;
const background = [];

async function send(path, init) {
  const context = { waitUntil: (work) => background.push(work) };
  const response = await functions.fetch(
    new Request(`http://127.0.0.1${path}`, init),
    env,
    context,
  );
  if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
  return response.json();
}

function usedMb() {
  const { used_heap_size: heap, external_memory: external } = getHeapStatistics();
  return (heap + external) / 1e6;
}

const [body, sentAt] = [process.argv[2], new Date()];
const headers = {
  'webhook-id': 'cold',
  'webhook-timestamp': String(Math.floor(sentAt / 1000)),
  'webhook-signature': new Webhook(env.HERDWICK_WEBHOOK_SECRET).sign('cold', sentAt, body),
};
const [began, cpuBefore] = [performance.now(), process.cpuUsage()];
await send('/v1/rm/events', { method: 'POST', body, headers });
const firstReplyMs = performance.now() - began;
const status = await send(`/v1/apps/${JSON.parse(body).app}`, {
  headers: { authorization: `Bearer ${env.HERDWICK_TOKEN}` },
});
await Promise.all(background);
const { user, system } = process.cpuUsage(cpuBefore);

// Memory only grows between collections, so its peak is just before one of them.
globalThis.gc();
const keptMb = usedMb();
const peaks = profiler
  .stop()
  .statistics.map(({ beforeGC }) => beforeGC.heapStatistics)
  .map(({ usedHeapSize, externalMemory }) => (usedHeapSize + externalMemory) / 1e6);
const [peakMb, cpuMs] = [Math.max(...peaks), (user + system) / 1000];
const { running } = status.roles.web;
console.log(JSON.stringify({ running, peakMb, keptMb, firstReplyMs, cpuMs }));
