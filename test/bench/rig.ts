// The real routes and store on dynalite on disk, with every DynamoDB call metered by AWS's rules.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createApp } from '../../functions/app.ts';
import { systemClock } from '../../lib/base/clock.ts';
import { DynamoDbBackend } from '../../lib/store/backends/dynamodb.ts';
import { Store } from '../../lib/store/store.ts';
import { Table } from '../../lib/store/table.ts';
import { SECRET, TOKEN } from '../support/bin.ts';
import { clientFor, startDynalite } from '../support/dynamo.ts';
import { callsOver, sendTo } from './calls.ts';
import { timed } from './usage.ts';

export const TABLE = 'bench';

function bytesOf(item = {}) {
  const size = ({ S, N, B }) =>
    S === undefined ? (B?.length ?? Math.ceil(N.length / 2) + 1) : Buffer.byteLength(S);
  return Object.entries(item).reduce((sum, [name, value]) => sum + name.length + size(value), 0);
}

/** A delete costs what the item that it deletes did, so the size of each is remembered. */
function metered(client, meter) {
  const sizes = new Map();
  const keyOf = ({ pk, sk }) => `${pk.S} ${sk.S}`;
  const write = (bytes = 0) => (meter.writes += Math.max(1, Math.ceil(bytes / 1024)));
  const read = (bytes) => (meter.reads += Math.max(1, Math.ceil(bytes / 4096)));
  const remove = (key) => {
    write(sizes.get(keyOf(key)));
    sizes.delete(keyOf(key));
    meter.deletes += 1;
  };
  return {
    async send(command, options) {
      const { Item, Key, RequestItems = {} } = command.input;
      const kind = command.constructor.name;
      meter.calls += 1;
      if (kind === 'UpdateItemCommand' && Key.pk.S === 'liveness') meter.livenessWrites += 1;
      // Writes are charged before they are sent, since one that is refused is charged too.
      if (kind === 'PutItemCommand') write(sizes.set(keyOf(Item), bytesOf(Item)).get(keyOf(Item)));
      if (kind === 'UpdateItemCommand') write();
      if (kind === 'DeleteItemCommand') remove(Key);
      for (const { DeleteRequest } of Object.values(RequestItems).flat()) remove(DeleteRequest.Key);
      const reply = await client.send(command, options);
      if (kind === 'GetItemCommand') read(bytesOf(reply.Item));
      if (kind === 'QueryCommand') read(reply.Items.reduce((sum, item) => sum + bytesOf(item), 0));
      return reply;
    },
  };
}

/** With `skipWaits`, a wait moves the clock instead of taking time. The rest is for the store. */
export async function openRig({ skipWaits = false, ...options } = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'herdwick-bench-'));
  const server = await startDynalite({ path: dir });
  const direct = clientFor(server.endpoint);
  const meter = { writes: 0, reads: 0, deletes: 0, livenessWrites: 0, calls: 0 };
  const background = [];
  const report = (error) => {
    throw error;
  };
  // The clock moves only when told, so that hours of trimming fit in a short run.
  const time = { now: Date.now() };
  const clock = { ...systemClock, now: () => time.now };
  if (skipWaits) {
    clock.after = (ms, call) => {
      time.now += ms;
      queueMicrotask(call);
      return () => {};
    };
  }
  const client = metered(direct, meter);
  const store = new Store({
    table: new Table(new DynamoDbBackend(client, TABLE, clock)),
    clock,
    report,
    defer: (work) => background.push(work),
    ...options,
  });
  const app = createApp({ store: () => store, token: TOKEN, webhookSecret: SECRET, report });
  let lastReply;
  const timedFetch = async (request) => {
    const [response, took] = await timed(() => app.fetch(request));
    lastReply = took;
    return response;
  };
  const finishBackground = () => Promise.all(background.splice(0));
  return {
    ...callsOver(sendTo(timedFetch), clock.now),
    /** What the latest call took from request to reply, without the caller's own work. */
    lastReply: () => lastReply,
    finishBackground,
    time,
    store,
    /** Straight to the store, past the meter. */
    client: direct,
    /** The units that `work` costs, with the upkeep that it sets off. */
    async cost(work) {
      await finishBackground();
      const before = { ...meter };
      await work();
      await finishBackground();
      return Object.fromEntries(
        Object.entries(meter).map(([unit, count]) => [unit, count - before[unit]]),
      );
    },
    async close() {
      await finishBackground();
      direct.destroy();
      await server.close();
      rmSync(dir, { recursive: true });
    },
  };
}

/** Of each field. */
export function medians(samples) {
  const names = Object.keys(samples[0] ?? {});
  return Object.fromEntries(names.map((name) => [name, median(samples.map((each) => each[name]))]));
}

export function median(values) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}
