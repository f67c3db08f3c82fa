// Settings of zlib and V8 for a process that serves the functions.
import { setFlagsFromString } from 'node:v8';
import { deflateRawSync } from 'node:zlib';
import { deflateWith } from '../lib/store/log/codec.ts';

/** Most commits are this small. Clearing zlib's usual 256 KiB of tables would be most of their cost. */
const SMALL_CHARS = 8192;
const SMALL = { level: 3, windowBits: 13, memLevel: 4, chunkSize: 2048 };

/** Sets what makes the functions quicker or smaller on Node, for the whole process. */
export function tuneForServing(): void {
  // Node's zlib takes a third of the time of the portable code that Workers need.
  deflateWith((json) => deflateRawSync(json, json.length <= SMALL_CHARS ? SMALL : { level: 3 }));
  // On a large machine V8 lets the heap grow to four times what is in use before it collects.
  setFlagsFromString('--heap-growing-percent=100');
}
