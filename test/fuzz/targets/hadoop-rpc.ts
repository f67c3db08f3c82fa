// What a Hadoop server sends, through the real connection: frames, SASL, protection and replies.
import assert from 'node:assert/strict';
import crypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';
import net from 'node:net';
import { Duplex } from 'node:stream';
import protobuf from 'protobufjs';
import { systemClock } from '../../../lib/base/clock.ts';
import { Channel } from '../../../lib/drivers/yarn/hadoop/channel.ts';
import { answerChallenge, PROTECTIONS } from '../../../lib/drivers/yarn/hadoop/digest-md5.ts';
import { RemoteError, Unreachable } from '../../../lib/drivers/yarn/hadoop/errors.ts';
import { SASL } from '../../../lib/drivers/yarn/hadoop/handshake.ts';
import { Master } from '../../../lib/drivers/yarn/hadoop/master.ts';
import { NodeManager } from '../../../lib/drivers/yarn/hadoop/node-manager.ts';
import { md5, Wrapper } from '../../../lib/drivers/yarn/hadoop/protection.ts';
import { ResourceManager } from '../../../lib/drivers/yarn/hadoop/resource-manager.ts';
import { SCHEMA } from '../../../lib/drivers/yarn/hadoop/schema.ts';
import { delimited, protobufMutator } from '../mutate/protobuf.ts';
import { bytesMutator, repeats } from '../mutate/text.ts';
import { CALLS, TOKEN } from '../seeds/replies.ts';
import { plainError, type Target } from '../target.ts';

const MAX_LENGTH = 256 * 1024;
const MAX_CHUNKS = 2000;
const CHALLENGE = 'realm="default",nonce="n",qop="auth,auth-int,auth-conf",cipher="3des,rc4"';

interface Exchange {
  method: string;
  /** Without it there is no SASL. */
  protection?: string;
  messages: Record<string, Buffer>;
  /** All that the server sends, once it has been changed as bytes. */
  stream?: Buffer;
  chunk: number;
}

// No socket is opened. With the client's nonce fixed, the server's side can be written beforehand.
let incoming: Buffer[] = [];
net.connect = () => {
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  queueMicrotask(() => {
    socket.emit('connect');
    for (const chunk of [...incoming, null]) socket.push(chunk);
  });
  return socket;
};
crypto.randomBytes = (size) => Buffer.alloc(size, 7);
syncBuiltinESMExports();

const { root } = protobuf.parse(SCHEMA, { keepCase: true });

function encode(name: string, value: object): Buffer {
  const type = root.lookupType(name);
  return Buffer.from(type.encode(type.fromObject(value)).finish());
}

function frame(...messages: Buffer[]): Buffer {
  const whole = Buffer.concat([Buffer.alloc(4), ...messages.map(delimited)]);
  whole.writeUInt32BE(whole.length - 4);
  return whole;
}

const SASL_HEADER = encode('ResponseHeader', { callId: 2 ** 32 - 33, status: 0 });

function negotiation(challenge: string): Buffer {
  const offer = { method: 'TOKEN', mechanism: 'DIGEST-MD5', protocol: '', serverId: 'default' };
  const auths = [{ ...offer, challenge: Buffer.from(challenge) }];
  return encode('Sasl', { state: SASL.negotiate, auths });
}

function exchange(method: string, protection?: string): Exchange {
  const header = encode('ResponseHeader', {
    callId: 0,
    status: 0,
    className: 'a.B',
    text: 'a.B: no',
  });
  const messages = { header, reply: encode(`${method}Reply`, CALLS[method].reply) };
  if (!protection) return { method, messages, chunk: Infinity };
  const { proof } = answerChallenge(CHALLENGE, '/default', TOKEN, [protection]);
  const success = encode('Sasl', { state: SASL.success, token: Buffer.from(proof) });
  const sasl = { negotiate: negotiation(CHALLENGE), saslHeader: SASL_HEADER, success };
  return { method, protection, messages: { ...messages, ...sasl }, chunk: Infinity };
}

function streamOf({ protection, messages, stream }: Exchange): Buffer {
  if (stream) return stream;
  const reply = frame(messages.header, messages.reply);
  if (!protection) return reply;
  const login = [
    frame(SASL_HEADER, messages.negotiate),
    frame(messages.saslHeader, messages.success),
  ];
  if (protection === 'authentication') return Buffer.concat([...login, reply]);
  const [user, password, cnonce] = [TOKEN.identifier, TOKEN.password, crypto.randomBytes(18)].map(
    (bytes) => bytes.toString('base64'),
  );
  const key = md5(md5(`${user}:default:${password}`), `:n:${cnonce}`);
  const pieces = new Wrapper(key, 'server-to-client', protection === 'privacy').wrap(reply);
  const wrapped = pieces.map((token) =>
    frame(SASL_HEADER, encode('Sasl', { state: SASL.wrap, token })),
  );
  return Buffer.concat([...login, ...wrapped]);
}

const WORDS = ['="', '\\"', 'qop=', 'nonce=', 'a.', 'a.B: ', '\n\tat ', 'StandbyException'];
const mutateMessage = protobufMutator(WORDS, MAX_LENGTH);
const mutateBytes = bytesMutator(['\x07\xff\xff\xff', '\0\0\0\0'], MAX_LENGTH);

const connection = {
  mutate(input: Exchange, random): Exchange {
    const chunk = random.chance(0.5) ? Infinity : repeats(random, 100);
    if (input.stream || random.chance(0.25)) {
      return { ...input, chunk, stream: mutateBytes(streamOf(input), random) };
    }
    const favourite = input.protection ? 'negotiate' : 'reply';
    const name = random.chance(0.5) ? favourite : random.pick(Object.keys(input.messages));
    return withMessage({ ...input, chunk }, name, mutateMessage(input.messages[name], random));
  },
  async read(input: Exchange) {
    const stream = streamOf(input);
    const size = Math.min(Math.max(input.chunk, Math.ceil(stream.length / MAX_CHUNKS)), 65_536);
    incoming = Array.from({ length: Math.ceil(stream.length / size) }, (_, at) =>
      stream.subarray(at * size, (at + 1) * size),
    );
    const never = 2 ** 31 - 1;
    const channel = new Channel({
      servers: [{ name: 'server', host: '127.0.0.1', port: 0, advice: '' }],
      protocol: 'Fuzzed',
      settings: {
        clock: systemClock,
        user: 'me',
        protection: [input.protection],
        connectMs: never,
        callMs: never,
        idleMs: never,
      },
      token: () => input.protection && TOKEN,
      busy: new Set(),
      closed: () => false,
    });
    const [rm, nm] = [new ResourceManager(channel), new NodeManager(channel)];
    try {
      const result = await CALLS[input.method].call({
        rm,
        nm,
        master: new Master(TOKEN, () => channel),
      });
      // No record has a field that may be null, so its user would trip over one later.
      JSON.stringify(result, (key, value) => (assert(value !== null, `${key} is null`), value));
    } finally {
      channel.close();
    }
  },
  refuses: (error: Error) =>
    error instanceof Unreachable ||
    error instanceof RemoteError ||
    plainError(/^The server at /)(error),
};

function withMessage(input: Exchange, name: string, message: Buffer): Exchange {
  return { ...input, messages: { ...input.messages, [name]: message } };
}

const allocate = exchange('allocate');
const refusal = (text: string) =>
  withMessage(
    allocate,
    'header',
    encode('ResponseHeader', { callId: 0, status: 1, className: text, text }),
  );

export const hadoopRpc: Target<Exchange> = {
  ...connection,
  seeds: Object.keys(CALLS).map((method) => exchange(method)),
  hostile: {
    'the longest frame': () => ({ ...allocate, stream: Buffer.from('0800000001', 'hex') }),
    'a frame of 4 GiB': () => ({ ...allocate, stream: Buffer.from('ffffffff01', 'hex') }),
    'a field of 4 GiB': () => withMessage(allocate, 'reply', Buffer.from('1affffffff0f', 'hex')),
    'deep groups': () => withMessage(allocate, 'reply', Buffer.alloc(MAX_LENGTH, '9b06', 'hex')),
    'a container with no id': () => withMessage(allocate, 'reply', Buffer.from('1a00', 'hex')),
    'a token that is missing': () => withMessage(allocate, 'reply', Buffer.from('4a020a00', 'hex')),
    'a refusal without words': () => refusal(''),
    'a class name without end': () => refusal('a.'.repeat(MAX_LENGTH / 2)),
  },
  inputsPerRound: 300,
};

const challenged = (challenge: string) =>
  withMessage(exchange('allocate', 'privacy'), 'negotiate', negotiation(challenge));

export const hadoopSasl: Target<Exchange> = {
  ...connection,
  seeds: PROTECTIONS.map((protection) => exchange('allocate', protection)),
  hostile: {
    'a challenge of one word': () => challenged('a'.repeat(MAX_LENGTH)),
    'a quote that is not closed': () => challenged(`nonce="${'\\"a'.repeat(MAX_LENGTH / 3)}`),
    'inherited directives': () => challenged(`__proto__="a",${CHALLENGE}`),
  },
  inputsPerRound: 200,
};
