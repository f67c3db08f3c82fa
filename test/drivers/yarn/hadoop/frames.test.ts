import { expect, test } from 'vitest';
import { encodeFrame, Frame, FrameSplitter } from '../../../../lib/drivers/yarn/hadoop/frames.ts';

// The second is long enough for a length of two bytes.
const methods = ['first', 'é'.repeat(100), ''];
const stream = Buffer.concat(
  methods.map((method) => encodeFrame(['Call', { method, protocol: 'p', version: 1 }])),
);

function methodsIn(chunks) {
  const splitter = new FrameSplitter();
  return chunks.flatMap((chunk) => splitter.push(chunk)).map((frame) => frame.read('Call').method);
}

test('a frame has a length, then messages with their own, zeros and empty values included', () => {
  const header = { kind: 2, operation: 0, callId: -33, clientId: Buffer.alloc(0) };
  const frame = encodeFrame(['RequestHeader', header], ['getNewApplicationRequest', {}]);
  expect(frame.toString('hex')).toBe(['0000000a', '08', '0802100018412200', '00'].join(''));
});

test('frames come out the same wherever the stream is cut', () => {
  for (let cut = 0; cut <= stream.length; cut++) {
    expect(methodsIn([stream.subarray(0, cut), stream.subarray(cut)])).toEqual(methods);
  }
  expect(methodsIn([...stream].map((byte) => Buffer.of(byte)))).toEqual(methods);
});

test('a frame is held back until its last byte', () => {
  expect(methodsIn([stream.subarray(0, -1)])).toEqual(methods.slice(0, -1));
});

test('text from another protocol is not taken for a length', () => {
  expect(() => methodsIn([Buffer.from('HTTP/1.1 400 Bad Request')])).toThrow('too large');
});

test.each([
  ['021a05', 'its allocateReply is malformed'],
  ['021a00', 'its allocateReply has no id'],
  ['044a020a00', 'its allocateReply has no token'],
])('the reply %s is refused, as %s', (hex, why) => {
  expect(() => new Frame(Buffer.from(hex, 'hex')).read('allocateReply')).toThrow(why);
});
