// What the tests of PostgreSQL's faults share.
import { expect, onTestFinished } from 'vitest';
import { startPostgres } from '../../support/postgres.ts';

export const row = (sk) => ({ pk: 'p', sk });

/** A primary and a synchronous standby for this test alone. */
export async function ownPair() {
  const pair = await startPostgres();
  onTestFinished(pair.close);
  return pair;
}

/** Repeats a call until the store takes it, as the functions' callers do. */
export async function soon(call) {
  let result;
  await expect.poll(() => call().then((value) => void (result = value), String)).toBeUndefined();
  return result;
}

const WAITING = "from pg_stat_activity where wait_event = 'SyncRep'";

/** How many commits wait for the standby. */
export const waiting = async (server) => Number(await server.sql(`select count(*) ${WAITING}`));

export const cancelWaits = (server) => server.sql(`select pg_cancel_backend(pid) ${WAITING}`);

/** Whether the server itself shows the row, past the back end. */
export const holdsRow = async (server, sk) =>
  (await server.sql(`select count(*) from herdwick where sk = '${sk}'`)) === '1';
