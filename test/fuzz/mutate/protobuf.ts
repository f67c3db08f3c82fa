// Changes to one field of a protobuf message, at any depth, that keep the lengths around it true.
import protobuf from 'protobufjs';
import type { Random } from '../../support/random.ts';
import { bytesMutator, repeats } from './text.ts';

const [VARINT, DELIMITED] = [0, 2];
const ODD_NUMBERS = [0, 1, 2, 5, 9, -1, -33, 2 ** 31 - 1, 2 ** 32 - 33, 2 ** 32, 2 ** 53];

const varint = (value: number) => Buffer.from(protobuf.Writer.create().int64(value).finish());
export const delimited = (body: Buffer) => Buffer.concat([varint(body.length), body]);

/** None if the bytes are no message, as with most text. */
function fieldsOf(message: Buffer): { tag: number; whole: Buffer; body?: Buffer }[] {
  const reader = protobuf.Reader.create(message);
  const fields = [];
  try {
    while (reader.pos < reader.len) {
      const start = reader.pos;
      const tag = reader.uint32();
      const body = (tag & 7) === DELIMITED ? reader.bytes() : void reader.skipType(tag & 7);
      fields.push({ tag, body, whole: message.subarray(start, reader.pos) });
    }
    return fields;
  } catch {
    return [];
  }
}

export function protobufMutator(words: string[], maxLength: number) {
  const mutateBytes = bytesMutator(words, maxLength);
  return function mutate(message: Buffer, random: Random): Buffer {
    const fields = fieldsOf(message);
    if (fields.length === 0) return mutateBytes(message, random);
    const at = random.between(0, fields.length - 1);
    const { tag, whole, body } = fields[at];
    const many = (piece: Buffer) =>
      Buffer.alloc(piece.length * repeats(random, maxLength / piece.length), piece);
    const changes = [
      () => [],
      () => [many(whole)],
      () => [varint(tag), varint(random.pick(ODD_NUMBERS)), body ?? Buffer.alloc(0)],
      () => [varint((tag & ~7) | VARINT), varint(random.pick(ODD_NUMBERS))],
      () => [varint(random.between(0, 160)), whole.subarray(1)],
      () => [many(Buffer.concat([varint((tag & ~7) | random.between(0, 7)), varint(0)]))],
      // Groups are the one way to nest without a length.
      () => [many(varint((99 << 3) | 3)), whole],
    ];
    const inside = () => [varint(tag), delimited(mutate(body, random))];
    const changed = body && random.chance(0.7) ? inside() : random.pick(changes)();
    return Buffer.concat(fields.flatMap((field, index) => (index === at ? changed : field.whole)));
  };
}
