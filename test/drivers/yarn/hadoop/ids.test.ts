import { expect, test } from 'vitest';
import * as ids from '../../../../lib/drivers/yarn/hadoop/ids.ts';

const clusterTimestamp = '1700000000000';

test.each([
  ['application_1700000000000_0007', 7],
  ['application_1700000000000_123456', 123456],
])('%s is application %i', (text, id) => {
  expect(ids.parseAppId(text)).toEqual({ id, clusterTimestamp });
  expect(ids.formatAppId({ id, clusterTimestamp })).toBe(text);
});

test.each([
  ['container_1700000000000_0007_02_000003', '3'],
  ['container_1700000000000_0007_02_1099511627775', '1099511627775'],
  ['container_e01_1700000000000_0007_02_000003', '1099511627779'],
  // Beyond what a double holds exactly.
  ['container_e8192_1700000000000_0007_02_000001', '9007199254740993'],
])('%s is container %s', (text, id) => {
  const wire = { attempt: { app: { id: 7, clusterTimestamp }, attempt: 2 }, id };
  expect(ids.parseContainerId(text)).toEqual(wire);
  expect(ids.formatContainerId(wire)).toBe(text);
});

test.each(['nm-1.example.org', '::1'])('a node on %s keeps its host and port', (host) => {
  expect(ids.parseNodeId(ids.formatNodeId({ host, port: 8041 }))).toEqual({ host, port: 8041 });
});

test.each([
  ['parseAppId', 'application_1', 'application'],
  ['parseAppId', 'application_1_2 ', 'application'],
  ['parseContainerId', 'container_1_2_3', 'container'],
  ['parseNodeId', 'nm', 'node'],
  ['parseNodeId', 'nm:65536', 'node'],
])('%s refuses "%s"', (parse, text, kind) => {
  expect(() => ids[parse](text)).toThrow(`"${text}" is not a YARN ${kind} id.`);
});
