// The form in which commits, snapshots and parcels are stored: JSON under raw deflate.
import { deflateSync, inflateSync } from 'fflate';

const encoder = new TextEncoder();
const decoder = new TextDecoder();

let deflate = (json: string): Uint8Array => deflateSync(encoder.encode(json), { level: 3 });

/** Installs a platform's faster way to raw deflate. Whatever it gives, any other can read. */
export function deflateWith(faster: typeof deflate): void {
  deflate = faster;
}

/** Returns JSON text compressed. */
export function pack(json: string): Uint8Array {
  return deflate(json);
}

/** Returns the value whose JSON was packed. */
export function unpack<T>(data: Uint8Array): T {
  return JSON.parse(decoder.decode(inflateSync(data))) as T;
}

/** Returns what DynamoDB charges to write an item with this data, its other attributes included. */
export function writeUnits(data: Uint8Array): number {
  return Math.ceil((data.length + 160) / 1024);
}
