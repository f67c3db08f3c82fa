import { deflateSync, inflateSync } from 'fflate';

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export function pack(json: string): Uint8Array {
  return deflateSync(encoder.encode(json), { level: 3 });
}

export function unpack<T>(data: Uint8Array): T {
  return JSON.parse(decoder.decode(inflateSync(data))) as T;
}

/** What DynamoDB charges to write an item with this data, its other attributes included. */
export function writeUnits(data: Uint8Array): number {
  return Math.ceil((data.length + 160) / 1024);
}
