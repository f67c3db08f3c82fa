// How clients find a server on this machine. Each running server leaves its address in its data
// folder, and a pointer to that folder in the user's state folder.
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { tell } from '../lib/cli/output.ts';
import { readRecord, stateHome, writeRecord } from './data-folder.ts';

/** The port of `serve`, which clients try if they have a token and no other address. */
export const DEFAULT_PORT = 7420;

/** What a running `serve` or `run` publishes about itself. */
export interface LocalServer {
  url: string;
  dir: string;
  pid: number;
  startedAt: number;
  /** The app that a `run` was started for. A `serve` has none. */
  app?: string;
}

const pointers = (): string => join(stateHome(), 'servers');
const addressFile = (dir: string): string => join(dir, 'server.json');

/** Publishes a server's address, and returns a function that withdraws it. */
export function announce(server: LocalServer): () => void {
  const files = [addressFile(server.dir)];
  writeRecord(addressFile(server.dir), server);
  try {
    for (const [file, other] of listed()) if (!isAlive(other)) rmSync(file, { force: true });
    const pointer = join(pointers(), `${server.pid}.json`);
    writeRecord(pointer, server);
    files.push(pointer);
  } catch (error) {
    // A service's account may have no home to write to, and can do without.
    tell(`Local clients will need --data or HERDWICK_URL: ${(error as Error).message}`);
  }
  return () => files.forEach((file) => rmSync(file, { force: true }));
}

/** Returns the running server that uses a data folder, if there is one. */
export function serverOf(dir: string): LocalServer | undefined {
  const server = readRecord<LocalServer>(addressFile(dir));
  return server && isAlive(server) ? server : undefined;
}

/**
 * Lists the running servers, best first: the `run` of `app`, then any `serve`, then any other
 * `run`. Among equals, the latest comes first.
 */
export function localServers(app?: string): LocalServer[] {
  const rank = (server: LocalServer): number => (server.app === app ? 0 : server.app ? 2 : 1);
  return listed()
    .map(([, server]) => server)
    .filter(isAlive)
    .sort((a, b) => rank(a) - rank(b) || b.startedAt - a.startedAt);
}

function listed(): [file: string, LocalServer][] {
  const names = existsSync(pointers()) ? readdirSync(pointers()) : [];
  return names.flatMap((name): [string, LocalServer][] => {
    const file = join(pointers(), name);
    const server = name.endsWith('.json') ? readRecord<LocalServer>(file) : undefined;
    return server ? [[file, server]] : [];
  });
}

/**
 * Whether the process that wrote a record still runs. One that was killed leaves its address
 * behind, and whoever has that port now must not be sent a token.
 */
export function isAlive({ pid }: { pid: number }): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
