import { deflateSync, inflateSync } from 'fflate';

const encoder = new TextEncoder();
const decoder = new TextDecoder();

let deflate = (json: string): Uint8Array => deflateSync(encoder.encode(json), { level: 3 });

/** For a platform that has a faster way to raw deflate. Whatever it gives, any other can read. */
export function deflateWith(faster: typeof deflate): void {
  deflate = faster;
}

export function pack(json: string): Uint8Array {
  return deflate(json);
}

export function unpack<T>(data: Uint8Array): T {
  return JSON.parse(decoder.decode(inflateSync(data))) as T;
}

/** What DynamoDB charges to write an item with this data, its other attributes included. */
export function writeUnits(data: Uint8Array): number {
  return Math.ceil((data.length + 160) / 1024);
}
