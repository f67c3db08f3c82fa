// A thread that ends its process when an input passes a cap. The main thread cannot: it is stuck.
import { writeSync } from 'node:fs';
import { workerData } from 'node:worker_threads';

const POLL_MS = 20;

/** `turn` counts up, and is odd while an input is being read. */
const { turn, caps, channel } = workerData;

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function end(fault) {
  try {
    writeSync(channel, `${JSON.stringify({ fault })}\n`);
  } finally {
    process.kill(process.pid, 'SIGKILL');
  }
}

let watched = {};
setInterval(() => {
  const now = Atomics.load(turn, 0);
  if (now !== watched.turn) watched = { turn: now, cpuMs: cpuMs(), at: performance.now() };
  if (now % 2 === 0) return;
  if (cpuMs() - watched.cpuMs > caps.cpuMs) end(`a hang: over ${caps.cpuMs} ms of CPU`);
  if (performance.now() - watched.at > caps.waitMs) end(`a hang: no end in ${caps.waitMs} ms`);
  // Buffers lie outside the heap, and so escape its cap.
  if (process.memoryUsage.rss() > caps.residentMb * 2 ** 20) {
    end(`a memory blow-up: over ${caps.residentMb} MiB resident`);
  }
}, POLL_MS);
