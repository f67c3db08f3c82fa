import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { answerChallenge } from '../../../../lib/drivers/yarn/hadoop/digest-md5.ts';
import { Handshake, SASL } from '../../../../lib/drivers/yarn/hadoop/handshake.ts';
import { Unwrapper, Wrapper } from '../../../../lib/drivers/yarn/hadoop/protection.ts';

const token = { identifier: Buffer.of(1, 2, 3, 4), password: Buffer.of(5, 6, 7, 8) };
const challenge = (qop, cipher = '3des,rc4') =>
  `realm="default",nonce="abc",qop="${qop}",charset=utf-8,cipher="${cipher}",algorithm=md5-sess`;
const answer = (text, wanted) => answerChallenge(text, '/default', token, wanted, 'xyz');

describe('the answer to a challenge', () => {
  test('matches the known vector', () => {
    const { response, proof, layer } = answer(challenge('auth'), ['authentication']);
    expect(response.toString()).toBe(
      'charset=utf-8,username="AQIDBA==",realm="default",nonce="abc",nc=00000001,cnonce="xyz",' +
        'digest-uri="/default",maxbuf=65536,response=65af7187a2541d0442cd4f5f7437591f,qop=auth',
    );
    expect(proof).toBe('rspauth=9ed5d137010a6d2f9b1ee55a0af79b58');
    expect(layer).toBeUndefined();
  });

  test.each([
    ['auth,auth-int,auth-conf', ['integrity'], 'auth-int'],
    ['auth,auth-conf', ['privacy', 'authentication'], 'auth-conf,cipher="3des"'],
    ['auth-conf', ['authentication'], 'auth-conf,cipher="3des"'],
  ])('to %s, for %j, is %s', (offered, wanted, chosen) => {
    expect(answer(challenge(offered), wanted).response.toString().split('qop=')[1]).toBe(chosen);
  });

  test('never settles for less protection than the settings ask for', () => {
    expect(() => answer(challenge('auth,auth-int'), ['privacy'])).toThrow(
      'offers only authentication or integrity, but hadoop.rpc.protection asks for privacy',
    );
  });

  test('needs 3des for privacy', () => {
    expect(() => answer(challenge('auth-conf', 'rc4'), ['privacy'])).toThrow('needs 3des');
  });
});

describe('a handshake', () => {
  const offer = (method, mechanism) => ({
    state: SASL.negotiate,
    auths: [{ method, mechanism, protocol: '', serverId: 'default', challenge: challenge('auth') }],
  });
  const begin = () => new Handshake(token, ['authentication']);

  test('fails if the server cannot prove that it knows the token', () => {
    const handshake = begin();
    handshake.step(offer('TOKEN', 'DIGEST-MD5'));
    const success = { state: SASL.success, token: Buffer.from(`rspauth=${'0'.repeat(32)}`) };
    expect(() => handshake.step(success)).toThrow('does not know our token');
  });

  test.each([
    ['another mechanism', offer('TOKEN', 'SCRAM-SHA-256'), 'checks tokens with SCRAM-SHA-256'],
    ['no tokens', offer('SIMPLE', ''), 'takes no tokens'],
    ['no login at all', { state: SASL.success }, 'takes no tokens'],
  ])('fails if the server offers %s', (_, message, words) => {
    expect(() => begin().step(message)).toThrow(words);
  });
});

// That Java agrees with these bytes is shown on real daemons.
describe.each([
  ['integrity', false],
  ['privacy', true],
])('wrapping for %s', (_, encrypt) => {
  const key = Buffer.alloc(16, 7);
  const wrapper = () => new Wrapper(key, 'client-to-server', encrypt);
  const unwrapper = (direction = 'client-to-server') => new Unwrapper(key, direction, encrypt);
  const text = Buffer.from('a message of some length');

  test('carries every size, in pieces that a server accepts', () => {
    const [sender, receiver] = [wrapper(), unwrapper()];
    for (const size of [1, 2, 3, 4, 5, 6, 7, 8, 65_509, 65_510, 65_511, 200_000]) {
      const data = randomBytes(size);
      const pieces = sender.wrap(data);
      expect(Math.max(...pieces.map(({ length }) => length))).toBeLessThanOrEqual(65_536);
      expect(Buffer.concat(pieces.map((piece) => receiver.unwrap(piece))).equals(data)).toBe(true);
    }
  });

  test(encrypt ? 'hides the text' : 'leaves the text readable', () => {
    expect(wrapper().wrap(text)[0].includes(text)).toBe(!encrypt);
  });

  test('notices any changed or missing byte', () => {
    const [piece] = wrapper().wrap(text);
    for (let at = 0; at < piece.length; at++) {
      const changed = Buffer.from(piece);
      changed[at] ^= 1;
      expect(() => unwrapper().unwrap(changed)).toThrow('integrity check');
      expect(() => unwrapper().unwrap(piece.subarray(0, at))).toThrow('integrity check');
    }
  });

  test('notices a piece that is repeated, skipped or sent back', () => {
    const [sender, receiver] = [wrapper(), unwrapper()];
    const [first, second] = [...sender.wrap(text), ...sender.wrap(text)];
    expect(receiver.unwrap(first)).toEqual(text);
    expect(() => receiver.unwrap(first)).toThrow('integrity check');
    expect(() => unwrapper().unwrap(second)).toThrow('integrity check');
    expect(() => unwrapper('server-to-client').unwrap(first)).toThrow('integrity check');
  });
});
