import { hostname } from 'node:os';
import { expect, test } from 'vitest';
import { storesAt } from '../../bin/driver.ts';

test('a store keeps the name that its runs are marked with when its list of servers grows', () => {
  expect(storesAt('https://a.example/x/')).toEqual(['https://a.example/x/']);
  expect(storesAt('http://127.0.0.1:7420')).toEqual([`${hostname()} http://127.0.0.1:7420/`]);
  const [name] = storesAt('http://a:7420');
  expect(storesAt('http://a:7420, http://b:7420')[0]).toBe(name);
  expect(storesAt('http://b:7420,http://a:7420')).toContain(name);
  expect(() => storesAt('http://a:7420,http://me:secret@b')).toThrow(/^HERDWICK_URL(?!.*secret)/);
});
