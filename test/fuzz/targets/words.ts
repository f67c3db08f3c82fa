// Parsers of one short text.
import assert from 'node:assert/strict';
import { parseFlex, parseLevels, parsePayload } from '../../../lib/cli/arguments.ts';
import { CliError } from '../../../lib/cli/exit.ts';
import { parseAppId, parseContainerId, parseNodeId } from '../../../lib/drivers/yarn/hadoop/ids.ts';
import {
  formatDuration,
  formatMemory,
  parseDuration,
  parseMemory,
} from '../../../lib/spec/schema/units.ts';
import { parseConnect } from '../../../lib/zookeeper/session/address.ts';
import { textMutator } from '../mutate/text.ts';
import { plainError, type Target } from '../target.ts';

/** The most that Linux passes as one argument. */
const MAX_LENGTH = 128 * 1024;

class NoValue extends Error {}

/** These answer undefined, and leave the words to their callers. */
function quantity(parse, format, seeds: string[], words: string[]): Target<string> {
  return {
    seeds,
    hostile: {
      digits: () => `${'0'.repeat(MAX_LENGTH)}!`,
      spaces: () => `1${' '.repeat(MAX_LENGTH)}!`,
    },
    mutate: textMutator([...words, '.', ' ', '0', '5'], 400),
    read(text) {
      const value = parse(text);
      if (value === undefined) throw new NoValue('It is no quantity.');
      assert(Number.isSafeInteger(value) && value >= 0, `${value} is no count`);
      assert.equal(parse(format(value)), value);
    },
    refuses: (error) => error instanceof NoValue,
    inputsPerRound: 500,
  };
}

export const duration = quantity(
  parseDuration,
  formatDuration,
  ['0', '30s', '1.5h', '1d 2h 3m 4s 5ms', '10 Minutes', '.25s'],
  ['ms', 's', 'm', 'h', 'd', 'days', 'secs'],
);

export const memory = quantity(
  parseMemory,
  formatMemory,
  ['256', '64 mb', '1.5G', '512Ki', '2TiB'],
  ['k', 'M', 'G', 'T', 'i', 'B'],
);

type Worded = { parser: number; text: string };

/** Each seed goes to the parser that it stands beside. */
function oneOf(
  seeds: [(text: string) => unknown, string][],
  words: string[],
  refuses,
): Target<Worded> {
  const mutate = textMutator(words, MAX_LENGTH);
  return {
    seeds: seeds.map(([, text], parser) => ({ parser, text })),
    mutate: ({ parser, text }, random) => ({ parser, text: mutate(text, random) }),
    read: ({ parser, text }) => seeds[parser][0](text),
    refuses,
    inputsPerRound: 300,
  };
}

export const yarnIds = oneOf(
  [
    [parseAppId, 'application_1700000000000_0007'],
    [parseContainerId, 'container_e17_1700000000000_0007_01_000002'],
    [parseNodeId, '[::1]:8041'],
  ],
  ['_', 'e', '1', ':1'],
  plainError(/is not a YARN \w+ id/),
);

const addresses = oneOf(
  [
    [parseConnect, 'zk1:2181,zk2,[::1]:2182/herdwick/east'],
    [parseConnect, 'zk1/'],
  ],
  [',', ':', '/', ':1', '@', '://'],
  plainError(/^The ZooKeeper address /),
);

export const zookeeperAddress: Target<Worded> = {
  ...addresses,
  hostile: { 'a chroot of commas': () => ({ parser: 0, text: `zk/${','.repeat(MAX_LENGTH)}` }) },
};

export const cliWords = oneOf(
  [
    [(text) => parseFlex(text.split(' ')), 'web=5 db=+1 batch=-2'],
    [(text) => parsePayload(text.split(' ')), 'a=1 b=x=y c='],
    [(text) => parseLevels(text.split(' ')), 'debug http=WARN'],
  ],
  ['=', ' ', '+'],
  (error) => error instanceof CliError,
);
