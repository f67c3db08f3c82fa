// A function instance's first call for an app of 50,000 instances, in a heap of a Worker's size.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { readHead } from '../../lib/store/log/head.ts';
import { DEFAULT_UPKEEP, needsUpkeep } from '../../lib/store/log/upkeep.ts';
import { SECRET, TOKEN } from '../support/bin.ts';
import { awsEnv } from '../support/dynamo.ts';
import { openRig, TABLE } from './rig.ts';
import { Rm } from './rm.ts';

const INSTANCES = 50_000;
const WORKER_MB = 128;

/** In MiB. The young generation is three such spaces, so the whole heap is 108 MiB, or 113 MB. */
const HEAP_FLAGS = ['--max-old-space-size=96', '--max-semi-space-size=4'];

const CRASHES_AT_ONCE = 500;

export async function cold() {
  const upkeep = { ...DEFAULT_UPKEEP };
  const rig = await openRig({ upkeep });
  try {
    let rm;
    const failures = { perHost: 100, shortLife: '0s' };
    const start = await rig.cost(async () => {
      rm = await Rm.start(rig, 'app', INSTANCES, { role: { failures } });
    });

    // The worst moment for a cold start: the tail of commits is as long as it gets, and the first
    // event sets off a snapshot. The start after that one finds the snapshot, and no tail.
    upkeep.minTailUnits = Infinity;
    while (!needsUpkeep(rig.store.cache.states.get('app'), DEFAULT_UPKEEP)) {
      for (let crashes = 0; crashes < CRASHES_AT_ONCE; crashes++) rm.crash();
      await rm.settle();
    }
    const longestTail = await startCold(rig, rm);
    const noTail = await startCold(rig, rm);
    if (noTail.tailCommits > 1) throw new Error('The first cold start wrote no snapshot.');

    const { bytes } = await rig.store.read('app');
    return {
      details: { recordsMb: bytes / 1e6, startWriteUnits: start.writes, noTail, longestTail },
      figures: [
        ['Peak MB of a cold start at 50,000 instances, from a snapshot', noTail.peakMb, WORKER_MB],
        ['The same with the longest tail, writing a snapshot', longestTail.peakMb, WORKER_MB],
      ],
    };
  } finally {
    await rig.close();
  }
}

async function startCold({ store, client }, rm) {
  const head = await readHead(store.table, 'app');
  const { version } = await store.read('app');
  const { hostname, port } = await client.config.endpoint();
  const env = {
    ...awsEnv(`http://${hostname}:${port}`),
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    HERDWICK_TABLE: TABLE,
    HERDWICK_TOKEN: TOKEN,
    HERDWICK_WEBHOOK_SECRET: SECRET,
  };
  rm.crash();
  const call = { app: 'app', run: rm.run, after: rm.cursor, events: rm.pending.splice(0) };
  const script = join(import.meta.dirname, 'cold-function.js');
  const args = [...HEAP_FLAGS, '--expose-gc', script, JSON.stringify(call)];
  const stored = { snapshotKib: head.units, tailCommits: version - head.version };
  // Running out of heap fails the benchmark here.
  const { stdout } = await promisify(execFile)(process.execPath, args, { env });
  const { running, ...measured } = JSON.parse(stdout);
  if (running !== rm.running.length) throw new Error(`The status has ${running} running.`);
  return { ...stored, ...measured };
}
