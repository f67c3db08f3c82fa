// A program that opens the embedded store of a data folder, and writes and reads it from several
// loops at once: node writer.js DIR NAME TURNS [FLAW]. It prints each key that it is told is there.
import { writeSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { setImmediate } from 'node:timers/promises';
import { ClassicLevel } from 'classic-level';
import { lock } from '../../../../bin/data-folder.ts';
import { openEmbeddedStore } from '../../../../bin/stores/embedded.ts';
import { NO_ITEM } from '../../../../lib/store/conditions.ts';
import { filling, LOOPS } from './filling.js';

/** Each takes away one of the store's precautions, to show that the tests would notice. */
const FLAWS = {
  'no sync'() {
    const { _batch } = ClassicLevel.prototype;
    ClassicLevel.prototype._batch = function (operations) {
      return _batch.call(this, operations, { sync: false });
    };
  },
  async "no sync of a new log's name"() {
    const file = await open(process.execPath);
    Object.getPrototypeOf(file).sync = async () => {};
    await file.close();
  },
};

const [dir, pk, turns, flaw] = process.argv.slice(2);
await FLAWS[flaw]?.();
const unlock = await lock(dir, 'server');
const backend = await openEmbeddedStore(dir);
const say = (how, sk) => writeSync(1, `${JSON.stringify({ how, pk, sk })}\n`);

async function write(loop) {
  for (let turn = 0; turn < Number(turns); turn++) {
    // Loops go in pairs, so one of each is refused on the strength of the other's write.
    const sk = `${String(turn).padStart(4, '0')} ${loop >> 1}`;
    const { written } = await backend.put({ pk, sk, data: filling(sk) }, NO_ITEM);
    say(written ? 'acknowledged' : 'refused', sk);
  }
}

let writing = true;
async function read() {
  for (let after = ''; writing; await setImmediate()) {
    for (const { sk } of (await backend.page(pk, after)).items) say('read', (after = sk));
  }
}

const reading = read();
await Promise.all(Array.from({ length: LOOPS }, (_, loop) => write(loop)));
writing = false;
await reading;
await backend.close();
await unlock();
