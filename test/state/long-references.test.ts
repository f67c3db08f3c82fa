// References that are too long to launch hold their role up, say so, and take nothing down.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { conditionOf } from '../../lib/protocol/condition.ts';
import { MAX_VARIABLE_BYTES } from '../../lib/spec/schema/limits.ts';
import { trackAddress } from '../../lib/state/actions/addresses.ts';
import { revise } from '../../lib/state/actions/revise.ts';
import { Draft } from '../../lib/state/model/draft.ts';
import { knownExtentOf } from '../../lib/state/queries/references/lengths.ts';
import { commandsAfter } from '../../lib/state/views/commands.ts';
import { crash, grant, launched, running, settle } from './stage.ts';
import { app, HOUR, MINUTE, specOf } from './world.ts';

/** An address here has about 18 bytes, so this fits with three web servers and not with four. */
const PEERS = '${web.http}'.repeat(2000);
const shop = (proxy = {}) => ({
  web: { instances: 3, ports: ['http'] },
  proxy: { env: { PEERS }, ...proxy },
});
const TOO_LONG = /the variable PEERS would take at least 1\d\d KiB .* the limit is 127 KiB/;

function flexed(proxy = {}) {
  const w = running(shop(proxy));
  expect([w.status.settled, w.role('proxy').why]).toEqual([true, null]);
  w.flex({ web: 4 });
  settle(w);
  return w;
}

test.each([{}, { onChange: 'restart' }])(
  'a flex shows at once, and restarts nothing: %j',
  (proxy) => {
    const w = flexed(proxy);
    expect(w.advance(HOUR)).toEqual([]);
    expect(w.instance('proxy-0')).toMatchObject({ state: 'running', attempt: 1 });
    expect(w.role('proxy').why).toMatch(TOO_LONG);
    expect(conditionOf(w.status, w.now)).toBe('waiting');
  },
);

test('a container that ends is not launched in a loop, and comes back once the list fits', () => {
  const w = flexed();
  w.end('proxy-0', 'preempted');
  expect([...grant(w, 'proxy-0'), ...w.advance(HOUR)]).toEqual([]);
  expect(w.role('proxy')).toMatchObject({ failed: 0, waits: [{ kind: 'too-large', count: 1 }] });
  expect(w.flex({ web: 3 })).toContain('launch proxy-0/2');
  expect(w.waits('proxy')).toEqual(['starting']);
});

test('a restart takes down no container that could not come back', () => {
  const w = flexed();
  expect(w.restart({ role: 'proxy' })).toEqual([]);
  expect(w.role('proxy')).toMatchObject({ update: 'paused', ready: 1 });
});

test('an instance that would come back on the revision before a failed update says so too', () => {
  const w = running(shop({ instances: 2 }));
  w.apply(shop({ instances: 2, env: {}, command: 'bad' }));
  crash(w, 'proxy-0');
  w.flex({ web: 4 });
  grant(w, 'web-3');
  w.end('proxy-1', 'preempted');
  expect(grant(w, 'proxy-1')).toEqual([]);
  expect(w.role('proxy').why).toContain('launched on revision 1: the variable PEERS');
});

test('a gang whose TF_CONFIG is too long launches no member, and uses no restart', () => {
  const w = app(
    { worker: { instances: 510 } },
    { gang: { preset: 'tensorflow' } },
    { large: true },
  );
  const host = 'h'.repeat(250);
  const names = [...w.requests.values()].map(({ instance }) => instance);
  const grants = names.map((name, n) => w.allocation(name, host, { ports: { gang: 2000 + n } }));
  expect([...w.send(...grants), ...w.advance(MINUTE)]).toEqual([]);
  expect(w.role('worker').why).toContain('the variable TF_CONFIG would take');
  expect(w.status.gang).toMatchObject({ state: 'forming', generation: 0, restarts: 0 });
});

test.each([
  ['${web.http}'.repeat(5000), {}, 'PEERS would take at least'],
  ['$PEERS'.repeat(10_000), { PEERS: 'x'.repeat(60_000) }, "PEERS repeats the app's value"],
])(
  'a stored spec that would now be refused opens, and says why it waits (%#)',
  (value, env, why) => {
    const w = running(shop({ instances: 0 }));
    const spec = specOf(shop());
    Object.assign(spec.env, env);
    spec.roles.proxy = { ...spec.roles.proxy, env: { PEERS: value } };
    w.commit(revise({ spec, run: 'run1' }));
    w.send();
    expect(grant(w, 'proxy-0')).toEqual([]);
    expect(w.role('proxy').why).toContain(why);
  },
);

test('an open launch with no record of its addresses is called off once they are too long', () => {
  const w = running(shop({ instances: 0 }));
  w.flex({ proxy: 1 });
  grant(w, 'proxy-0');
  w.order((draft) => {
    const { launch } = draft.must('containers', 'proxy-0/1');
    draft.patch('containers', 'proxy-0/1', { launch: { ...launch, handout: undefined } });
    draft.clear('handouts');
  });
  w.flex({ web: 4 });
  expect(grant(w, 'web-3')).toContain('release proxy-0/1');
});

test('a variable is launched if, and only if, it is within the limit', () => {
  const hosts = fc.array(fc.integer({ min: 100, max: 255 }), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(hosts, fc.integer({ min: -2, max: 2 }), (lengths, over) => {
      const list = lengths.map((length) => `${'h'.repeat(length)}:80`).join();
      const times = Math.floor((MAX_VARIABLE_BYTES - 10) / list.length);
      const padding = 'x'.repeat(MAX_VARIABLE_BYTES + over - times * list.length - 2);
      const w = app({
        web: { instances: lengths.length, ports: ['http'] },
        proxy: { env: { PEERS: `é${padding}${'${web.http}'.repeat(times)}` } },
      });
      w.grant('proxy-0', 'a');
      lengths.forEach((n, at) => w.grant(`web-${at}`, 'h'.repeat(n), { ports: { http: 80 } }));
      const value = launched(w, 'proxy-0')?.env.PEERS;
      expect(value && Buffer.byteLength(value)).toBe(
        over > 0 ? undefined : MAX_VARIABLE_BYTES + over,
      );
    }),
    { seed: 1, numRuns: 20 },
  );
});

test('a step that is taken back leaves no count of addresses behind', () => {
  const w = running(shop());
  const draft = new Draft(w.state, w.now);
  const count = () => knownExtentOf(draft, { role: 'web', port: 'http' }, false).count;
  const refused = () => {
    trackAddress(draft, { role: 'web', index: 0 }, () =>
      draft.patch('instances', 'web-0', { wanted: false }),
    );
    throw new Error(`It had ${count()}.`);
  };
  expect(() => draft.atomically(refused)).toThrow('It had 2.');
  expect(count()).toBe(3);
});

test('launches in one page each get the addresses of their own time', () => {
  const w = running({ ...shop(), proxy: { env: { PEERS: '${web.http}' }, instances: 0 } });
  w.flex({ proxy: 1 });
  grant(w, 'proxy-0');
  w.flex({ web: 2, proxy: 2 });
  grant(w, 'proxy-1');
  const lists = commandsAfter(w.state, undefined).commands.flatMap((command) =>
    command.type === 'launch' ? command.env.PEERS.split(',').length : [],
  );
  expect(lists).toEqual([3, 2]);
});
