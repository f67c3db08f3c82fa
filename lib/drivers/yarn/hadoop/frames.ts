// Hadoop's IPC frames: a 4-byte length, then protobuf messages that each carry their own length.
import protobuf from 'protobufjs';
import { SCHEMA } from './schema.ts';

/** Hadoop's own limit on a reply. A larger length means that the peer speaks something else. */
const MAX_FRAME_BYTES = 128 * 1024 * 1024;
const LENGTH_BYTES = 4;

const { root } = protobuf.parse(SCHEMA, { keepCase: true });

/** One message of a frame: its name in schema.ts, and its fields. */
export type Part = [type: string, value: object];

/** Encodes messages as one frame, with its length. */
export function encodeFrame(...parts: Part[]): Buffer {
  const body = Buffer.concat(
    parts.map(([name, value]) => {
      const type = root.lookupType(name);
      return type.encodeDelimited(type.fromObject(value)).finish();
    }),
  );
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32BE(body.length);
  return Buffer.concat([length, body]);
}

/** The messages of one frame, to be read in order. */
export class Frame {
  readonly #reader: protobuf.Reader;

  constructor(body: Buffer) {
    this.#reader = protobuf.Reader.create(body);
  }

  /** Makes a frame of one message that comes without its length. */
  static of(message: Buffer): Frame {
    return new Frame(Buffer.from(protobuf.Writer.create().bytes(message).finish()));
  }

  /**
   * Decodes the next message. A missing field reads as its default, or as null if it is a message.
   */
  read<T>(name: string): T {
    const type = root.lookupType(name);
    try {
      const message = type.decode(this.#reader.bytes());
      return type.toObject(message, { longs: String, defaults: true }) as T;
    } catch (cause) {
      const [, field] = /^missing required '(\w+)'/.exec((cause as Error).message) ?? [];
      throw new Error(`its ${name} ${field ? `has no ${field}` : 'is malformed'}`, { cause });
    }
  }
}

/** Cuts a byte stream into frames. It holds only what has arrived, whatever a length promises. */
export class FrameSplitter {
  #chunks: Buffer[] = [];
  #held = 0;
  #needed = LENGTH_BYTES;

  /** Takes the next bytes, and returns the frames that they complete. */
  push(chunk: Buffer): Frame[] {
    this.#chunks.push(chunk);
    this.#held += chunk.length;
    if (this.#held < this.#needed) return [];

    const frames: Frame[] = [];
    let rest = Buffer.concat(this.#chunks);
    for (;;) {
      const length = rest.length < LENGTH_BYTES ? 0 : rest.readUInt32BE();
      if (length > MAX_FRAME_BYTES) throw new Error(`a frame of ${length} bytes is too large`);
      this.#needed = LENGTH_BYTES + length;
      if (rest.length < this.#needed) break;
      frames.push(new Frame(rest.subarray(LENGTH_BYTES, this.#needed)));
      rest = rest.subarray(this.#needed);
    }
    this.#chunks = [rest];
    this.#held = rest.length;
    return frames;
  }
}
