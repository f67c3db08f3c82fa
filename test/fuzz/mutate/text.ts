import type { Random } from '../../support/random.ts';

/** What tends to be special to some parser, or to JavaScript. */
const WORDS = [
  ...' \t\n\r\0"\'\\/$%&#*!?|<>{}[](),.:;=-_+@~`^',
  ...['\r\n', '\ufeff', '\u00a0', '\u2028', '\ud800', '\u202e', '\x1b[2J', 'é', 'İ', '😀'],
  ...['${', '$${', '${a}', '${a.b}', '{{', '}}', '$&', '../', '//', '%zz', '%00'],
  ...['__proto__', 'constructor', 'prototype', 'toString', 'hasOwnProperty', 'length'],
];

export const NUMBERS = [
  ...['0', '-0', '-1', '1.5', '00', '08', '0x7fffffff', '1e3', '1e999', 'NaN', 'Infinity'],
  ...['65536', '2147483648', '4294967296', '9007199254740993', '9'.repeat(30), '9'.repeat(400)],
];

/** Mostly few, as a long input takes the time of many short ones. */
export function repeats(random: Random, most: number): number {
  return Math.floor(Math.max(most, 1) ** (random.next() ** 2));
}

/** `words` are the grammar's own. The result is at most `maxLength` long. */
export function textMutator(words: string[], maxLength: number) {
  return (text: string, random: Random, others: string[] = [text]): string => {
    const word = () => random.pick(words.length > 0 && random.chance(0.5) ? words : WORDS);
    const pieceOf = (whole: string) => {
      const from = random.between(0, whole.length);
      return whole.slice(from, from + repeats(random, whole.length));
    };
    const pumped = (piece: string) =>
      piece.repeat(repeats(random, maxLength / (piece.length || 1)));
    const at = random.between(0, text.length);
    const [head, tail] = [text.slice(0, at), text.slice(at)];
    const changes = [
      () => head + word() + tail,
      () => head + tail.replace(/\w+/, word),
      () => head + tail.replace(/\d+/, random.pick(NUMBERS)),
      () => head + tail.slice(repeats(random, tail.length)),
      () => head,
      () => head + pieceOf(random.pick(others)) + tail,
      // A long run that then fails to match is what makes a pattern backtrack.
      () => head + pumped(word()) + word() + tail,
      () => head + pumped(word() + word()) + tail,
      () => head + pumped(tail.slice(0, random.between(1, 40))) + tail,
      () => head + tail.replace(/\n.*/, pumped),
    ];
    return random.pick(changes)().slice(0, maxLength);
  };
}

/** Latin-1 has one character for each byte. */
export function bytesMutator(words: string[], maxLength: number) {
  const mutate = textMutator([...words, '\xff', '\x80', '\x7f', '\xff\xff\xff\xff'], maxLength);
  return (bytes: Buffer, random: Random): Buffer =>
    Buffer.from(mutate(bytes.toString('latin1'), random), 'latin1');
}
