import { expect, test } from 'vitest';
import { MAX_RESERVATIONS, PortBook } from '../../../lib/drivers/kit/port-book.ts';
import { FIRST_PORT as P, PORT_COUNT } from '../../../lib/drivers/kit/port-range.ts';

const [shop, job] = ['shop', 'job'].map((app) => ({ app, run: '1' }));

function opened(): PortBook {
  const book = new PortBook();
  for (const run of [shop, job]) book.runBegan(run);
  return book;
}

const regained = (book, run, instance, lastPorts, ports: unknown[] = Object.keys(lastPorts)) =>
  Object.fromEntries(book.returnable(run, { instance, ports, lastPorts }, 'h'));

test('ports are kept for their instance alone while its run lives, and are open afterwards', () => {
  const book = opened();
  book.keep({ ...shop, instance: 'web-0' }, 'h', [P]);
  expect(regained(book, shop, 'web-0', { a: P })).toEqual({ a: P });
  expect(regained(book, shop, 'web-1', { a: P })).toEqual({});
  expect(regained(book, job, 'web-0', { a: P })).toEqual({});
  book.runEnded(shop);
  expect(regained(book, job, 'web-0', { a: P })).toEqual({ a: P });
});

test('the ports of a container whose record names no instance go back to its app', () => {
  const book = opened();
  book.keep(shop, 'h', [P]);
  book.keep(shop, 'h', [P + 1]);
  expect(regained(book, shop, 'web-3', { a: P })).toEqual({ a: P });
  expect(regained(book, job, 'web-3', { a: P })).toEqual({});
});

test('a last port is not returned if held, out of range, unwanted or fixed for another name', () => {
  const book = opened();
  book.hold('h', [P]);
  const last = { held: P, low: 5432, high: P + PORT_COUNT, gone: P + 1, now: P + 2, good: P + 3 };
  const ports = ['held', 'low', 'high', 'now', 'good', { name: 'sql', port: P + 2 }];
  expect(regained(book, shop, 'web-0', last, ports)).toEqual({ good: P + 3 });
});

test("an ended run's ports are handed out last, and a live run's only after those", () => {
  const book = opened();
  book.keep({ ...shop, instance: 'web-0' }, 'h', [P + 9]);
  book.keep({ ...shop, instance: 'web-1' }, 'h', [P + 2]);
  book.keep({ ...job, instance: 'task-0' }, 'h', [P + 5]);
  book.hold('h', [P]);
  book.runEnded(job);
  const order = [...book.candidates('h')];
  expect([new Set(order).size, order.slice(-3)]).toEqual([PORT_COUNT - 1, [P + 5, P + 9, P + 2]]);
});

test('a job with more tasks than there are ports takes its oldest reservations', () => {
  const book = opened();
  const given = Array.from({ length: PORT_COUNT + 500 }, (_, index) => {
    const [port] = book.candidates('h');
    book.keep({ ...job, instance: `task-${index}` }, 'h', [port]);
    return port;
  });
  expect(given.slice(PORT_COUNT)).toEqual(given.slice(0, 500));
});

test('the oldest reservation is forgotten once there are too many', () => {
  const book = opened();
  book.keep({ ...shop, instance: 'web-0' }, 'h', [P]);
  book.keep({ ...shop, instance: 'web-1' }, 'h', [P + 1]);
  for (let index = 1; index < MAX_RESERVATIONS; index++) {
    book.keep({ ...job, instance: `task-${index}` }, `other-${index % 10}`, [P + (index % 9999)]);
  }
  expect(regained(book, job, 'task-0', { a: P, b: P + 1 })).toEqual({ a: P });
});

test.each([
  [{ cause: 'port-taken', message: `Port ${P} (a) is taken on its node.` }, ['b']],
  [{ exitCode: 1, message: `Error: listen EADDRINUSE: address already in use :::${P + 1}` }, ['a']],
  [{ exitCode: 1, message: 'OSError: [Errno 98] Address already in use' }, []],
  [{ exitCode: 137, message: 'warning: ::1: Address already in use' }, ['a', 'b']],
  [{ exitCode: 1, message: `lost the peer on port ${P}` }, ['a', 'b']],
])('after the ending %j the instance gets back %j', (ending, names) => {
  const book = opened();
  book.keep({ ...shop, instance: 'web-0' }, 'h', [P, P + 1], ending);
  expect(Object.keys(regained(book, shop, 'web-0', { a: P, b: P + 1 }))).toEqual(names);
});
