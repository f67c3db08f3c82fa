// Small requests that ask for a great deal of work, for a test and a benchmark.
import { Signer } from '../../lib/protocol/signing.ts';
import { SECRET, TOKEN } from '../support/bin.ts';

export const SMALL_HEAP = { NODE_OPTIONS: '--max-old-space-size=256' };

const times = (count, text) => `${text},`.repeat(count).slice(0, -1);
const numbered = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const keys = (count, value, prefix = '') =>
  `{${numbered(count, (n) => `"${prefix}${n.toString(36)}_":${value}`)}}`;
const roles = (count, make) => Object.fromEntries(numbered(count, (n) => [`r${n}`, make(n)]));
const d = { command: 'x', instances: 1000, ports: ['p'] };

const events = (make) => (run) => ['events', `{"app":"app","run":"${run}","events":[${make()}]}`];
const inventory = (count, entry) =>
  events(() => `{"type":"inventory","containers":[${times(count, entry)}]}`);
const spec = (make) => () => ['apply', JSON.stringify(make())];

/** By name: what to send, the status of the reply, and words in it. A 200 lists rejected events. */
export const OVERSIZED = {
  'an inventory of a million {}': [inventory(1e6, '{}'), 413, '250000 entries'],
  '5 million empty events': [events(() => times(5e6, '{}')), 413, '250000 entries'],
  'a reference 10,000 times, over 1,000 instances': [
    spec(() => ({ roles: { d, web: { command: 'x', env: { BIG: '${d.p}'.repeat(10_000) } } } })),
    422,
    'the variable BIG',
  ],
  'the longest inventory, of {}': [inventory(250_000, '{}'), 200, 'containers.0.container'],
  'the most events, of bad ranks': [
    events(() => times(10_000, `{"type":"registry","ranks":[${times(45, '{}')}]}`)),
    200,
    'ranks.0.rank',
  ],
  'too many events': [events(() => times(250_000, '{}')), 400, '10000'],
  'many short lists': [events(() => times(5000, `[${times(1000, '[]')}]`)), 413, 'lists and maps'],
  'many numbers': [events(() => times(80, `[${times(1e5, '0')}]`)), 413, '2000000 values'],
  'maps that each have other keys': [
    events(() => numbered(3000, (n) => keys(100, 0, `${n}-`))),
    413,
    'different keys',
  ],
  'many inventories': [
    events(() => times(10_000, '{"type":"inventory","containers":[]}')),
    413,
    'at most 32',
  ],
  'many ports': [
    events(() => `{"type":"started","container":"c","ports":${keys(90_000, '"x"')}}`),
    200,
    'at most 32 ports',
  ],
  'many bad cursors': [() => ['poll', `{"cluster":"c","seen":${keys(90_000, 0)}}`], 400, 'seen.0_'],
  'a variable that repeats the app-wide one': [
    spec(() => ({
      env: { BIG: 'x'.repeat(60_000) },
      roles: { web: { command: 'x', env: { BIG: '$BIG'.repeat(15_000) } } },
    })),
    422,
    'the variable BIG',
  ],
  'references that a gang of roles inherits, and others await': [
    spec(() => ({
      env: { BIG: '${d.p}'.repeat(10_000) },
      gang: { roles: numbered(50, (n) => `r${n}`) },
      roles: { d, ...roles(99, (n) => ({ command: 'x', after: n < 50 ? [] : [`r${n - 50}`] })) },
    })),
    422,
    'the variable BIG',
  ],
  'thousands of variables that every role inherits': [
    spec(() => ({
      env: Object.fromEntries(numbered(7500, (n) => [`V${n.toString(36)}`, ''])),
      roles: roles(100, () => ({ command: 'x' })),
    })),
    422,
    'has 7500 variables',
  ],
  'thousands of different references that every role inherits': [
    spec(() => ({
      env: { BIG: numbered(6000, (n) => `\${d-${n}.p}`).join('') },
      roles: { d: { ...d, instances: 6000 }, ...roles(99, () => ({ command: 'x' })) },
    })),
    422,
    'the variable BIG, a role has over 1000 different references',
  ],
  'deep files that every role inherits': [
    spec(() => ({
      files: Object.fromEntries(numbered(200, (n) => [`${n}${'/a'.repeat(250)}`, { text: '' }])),
      roles: roles(100, () => ({ command: 'x', files: { f: { text: '' } }, after: ['none'] })),
    })),
    422,
    'no role',
  ],
};

/** Makes the app that the events are for, and gives a function that readies one of the requests. */
export async function oversizedFor({ url, client }) {
  const { run } = await client.apply({ name: 'app', roles: { web: { command: 'x' } } });
  return async (make) => {
    const [route, body] = make(run);
    const [method, path, headers] =
      route === 'apply'
        ? ['PUT', 'apps/big', { authorization: `Bearer ${TOKEN}` }]
        : ['POST', `rm/${route}`, await new Signer(SECRET).sign('msg_1', body, Date.now())];
    return async () => {
      // The server may close an idle connection while the next body is being made.
      const init = { method, body, headers: { ...headers, connection: 'close' } };
      const response = await fetch(`${url}/v1/${path}`, init);
      return { status: response.status, text: await response.text() };
    };
  };
}
