// What a NodeManager says of a container. Both hold whatever the container printed.
import assert from 'node:assert/strict';
import * as entries from '../../../lib/drivers/yarn/node/diagnostics.ts';
import { readExcerpt, type Span } from '../../../lib/drivers/yarn/node/log-body.ts';
import { bytesMutator, repeats, textMutator } from '../mutate/text.ts';
import { plainError, type Target } from '../target.ts';

const MAX_LENGTH = 256 * 1024;
const MAX_CHUNKS = 5000;

const header = (length) => `Container: c\nLogType:stdout\nLogLength:${length}\nLogContents:\n`;
const TRAILER = 'End of LogType:stdout.This log file belongs to a running container (c)\n';
const bodyOf = (text: string, length = text.length) => Buffer.from(header(length) + text + TRAILER);
const mutateBody = bytesMutator([header(1), TRAILER, 'LogLength:'], MAX_LENGTH);

async function* chunksOf(body: Buffer, size: number) {
  const step = Math.max(size, Math.ceil(body.length / MAX_CHUNKS));
  for (let at = 0; at < body.length; at += step) yield body.subarray(at, at + step);
}

export const logBody: Target<{ body: Buffer; span: Span; chunk: number }> = {
  seeds: [
    { body: bodyOf('one\ntwo\n'.repeat(20)), span: { lastBytes: 4096 }, chunk: 7 },
    {
      body: bodyOf(header(3) + TRAILER),
      span: { lastBytes: 500, from: 9, maxBytes: 20 },
      chunk: 1,
    },
    { body: Buffer.from(TRAILER), span: { lastBytes: 1 }, chunk: 100 },
  ],
  hostile: Object.fromEntries(
    [16, 400].map((digits) => [
      `a length of ${digits} digits`,
      () => ({ body: bodyOf('text', '9'.repeat(digits)), span: { lastBytes: 4 }, chunk: 50 }),
    ]),
  ),
  mutate(input, random) {
    const size = () => repeats(random, 5000);
    if (random.chance(0.7)) return { ...input, body: mutateBody(input.body, random) };
    return { ...input, chunk: size(), span: { lastBytes: size(), from: size(), maxBytes: size() } };
  },
  async read({ body, span, chunk }) {
    const { length, start, bytes } = await readExcerpt(chunksOf(body, chunk), span);
    assert(Number.isSafeInteger(length) && Number.isSafeInteger(start), `a length of ${length}`);
    assert.equal(bytes.length, Math.min(length - start, span.maxBytes ?? Infinity));
    const whole = await readExcerpt(chunksOf(body, body.length), span);
    assert(whole.bytes.equals(bytes), 'it depends on where the stream is cut');
  },
  refuses: plainError(/NodeManager/),
  inputsPerRound: 200,
};

const STAMP = '[2024-01-02 03:04:05.678]';
const STDERR = 'Last 4096 bytes of stderr :\n';

export const diagnostics: Target<string> = {
  seeds: [
    `${STAMP}Exception from container-launch.\nException message: no space\n\n${STAMP}Container exited with 1.\nLast 4096 bytes of prelaunch.err :\nbad\n${STDERR}oops\n\n${STAMP}Sent signal\n`,
    `${STAMP}Container is running beyond limits.\n${STAMP}Container killed on request. Exit code is 143\n`,
  ],
  hostile: {
    'an exit code of 400 digits': () =>
      `Container killed on request. Exit code is ${'9'.repeat(400)}`,
  },
  mutate: textMutator([STAMP, STDERR, 'Last 1', '\n\n', 'Exception message: '], MAX_LENGTH),
  read(text) {
    entries.stderrIn(text);
    entries.launchFaultIn(text);
    entries.yarnsWords(text);
    const code = entries.exitCodeIn(text);
    // The functions would reject the event, and so never learn of the ending.
    assert(Number.isSafeInteger(code ?? 0), `an exit code of ${code}`);
  },
  refuses: () => false,
  inputsPerRound: 300,
};
