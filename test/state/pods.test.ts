// What the core does for an RM whose containers are like pods: fixed when made, and addressed late.
import { expect, test } from 'vitest';
import { app } from './world.ts';

const PENDING = { addressPending: true };

function again(w, grant, fields) {
  return w.send({ ...grant, addressPending: undefined, ...fields });
}

test('a launch, and its peers, wait for an address that comes later', () => {
  const w = app({ db: { ports: ['sql'] }, web: { env: { DB: '${db.sql}' } } });
  const grant = w.allocation('db-0', 'a', { ...PENDING, ports: { sql: 5 } });
  expect([w.send(grant), w.grant('web-0', 'b'), w.send(grant)]).toEqual([[], [], []]);
  expect(w.role('db').why).toContain('waiting for the RM to give it an address');
  expect(again(w, grant, { address: '10.1.0.7' }).sort()).toEqual([
    'launch db-0/1',
    'launch web-0/1',
  ]);
  expect(w.sent('launch').find(({ instance }) => instance === 'web-0').env.DB).toBe('10.1.0.7:5');
  expect([w.send(grant), again(w, grant, { address: '10.9.9.9' })]).toEqual([[], []]);
  expect(w.state.get('containers', 'db-0/1').address).toBe('10.1.0.7');
});

test('an inventory can bring the address', () => {
  const w = app({ web: {} });
  const grant = w.allocation('web-0', 'a', PENDING);
  w.send(grant);
  const containers = [{ ...grant, addressPending: undefined, address: '10.1.0.7' }];
  expect(w.send({ type: 'inventory', containers })).toEqual(['launch web-0/1']);
});

test('a gang starts only when every member has its address', () => {
  const w = app({ worker: { instances: 2, restart: 'on-failure' } }, { gang: {} });
  const grant = w.allocation('worker-0', 'a', PENDING);
  expect([w.send(grant), w.grant('worker-1', 'b')]).toEqual([[], []]);
  expect(w.role('worker').why).toContain('has yet to get its addresses');
  expect(again(w, grant, { address: '10.1.0.7' })).toHaveLength(2);
});

test('a request outlines its launch, and is made again when that changes', () => {
  const kubernetes = { pod: { spec: { priorityClassName: 'batch' } } };
  const web = {
    command: ['a', 'b'],
    data: true,
    ready: { command: 'true' },
    stop: { grace: '7s' },
  };
  const w = app({ web }, { kubernetes, files: { a: { text: '' } } });
  expect(w.request('web-0')).toMatchObject({
    kubernetes,
    outline: { words: 2, files: true, data: true, ready: { command: 'true' }, graceMs: 7000 },
  });
  const rest = { kubernetes, files: { b: { text: 'other' } } };
  expect(w.apply({ web: { ...web, command: ['c', 'd'] } }, rest)).toEqual([]);
  expect(w.apply({ web: { ...web, command: 'c d' } }, rest)).toEqual([
    'cancel web-0',
    'request web-0',
  ]);
});

test('a changed pod rolls, and one that fails before its launch pauses the update', () => {
  const w = app({ web: { instances: 2 } }).runAll();
  const kubernetes = { pod: { spec: { runtimeClassName: 'none' } } };
  expect(w.apply({ web: { instances: 2, kubernetes } })).toEqual(['release web-0/1']);
  w.end('web-0', 143);
  w.grant('web-0', 'host-of-web-0', PENDING);
  w.end('web-0', 'start-failed', { message: 'No such runtime.' });
  expect(w.role().update).toBe('paused');
  expect(w.story).toContain('No such runtime.');
});

test('a pod of the old image, bound as its request was cancelled, is not launched as the new one', () => {
  const w = app({ web: { image: 'a:1' } });
  const grant = w.allocation('web-0', 'a');
  w.apply({ web: { image: 'a:2' } });
  expect(w.send(grant)).toEqual(['release web-0/1']);
  expect(w.grant('web-0', 'a')).toEqual(['launch web-0/2']);
});
