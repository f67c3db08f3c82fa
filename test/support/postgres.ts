// Debian's PostgreSQL, as a primary with synchronous standbys that can be killed, paused and promoted.
import { spawnSync } from 'node:child_process';
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { signalProcess } from '../../lib/drivers/local/processes.ts';
import { familyOf } from '../bench/usage.ts';
import { Daemon } from '../clusters/daemon.ts';
import { claimSubnet } from '../clusters/subnet.ts';
import { run } from '../clusters/tether.ts';
import { waitFor } from '../clusters/wait.ts';
import { isAlive } from './processes.ts';

const VERSIONS = '/usr/lib/postgresql';
const newest = existsSync(VERSIONS) ? Math.max(...readdirSync(VERSIONS).map(Number)) : 0;
const program = (name) => join(VERSIONS, String(newest), 'bin', name);

/** For `describeWith`. */
export const POSTGRES = { name: "Debian's postgresql", probe: [program('initdb'), '--version'] };

/** It needs escaping in a URL. */
export const PASSWORD = 'pass@word/of:tests';

/** PostgreSQL refuses to run as root. */
const NOBODY = 65534;
const IS_ROOT = process.getuid() === 0;
const AS_USER = IS_ROOT
  ? ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups']
  : [];
const ENV = { PATH: process.env.PATH, LC_ALL: 'C' };

export const PORT = 5432;

export class PostgresServer {
  #paused = [];

  /** `through` is a command that runs a program on the server's host, such as `ip netns exec NAME`. */
  constructor({ address, through = [] }) {
    this.address = address;
    this.through = through;
    this.dir = mkdtempSync(join(tmpdir(), 'herdwick-pg-'));
    this.data = join(this.dir, 'data');
    if (IS_ROOT) chownSync(this.dir, NOBODY, NOBODY);
    this.daemon = new Daemon(`PostgreSQL at ${address}`, this.dir);
  }

  /** A new primary, whose collation would put Herdwick's keys in the wrong order. */
  async create() {
    const locale = ['--locale=C', '--encoding=UTF8', '--locale-provider=icu', '--icu-locale=en-US'];
    await this.#run('initdb', '-D', this.data, '-U', 'postgres', '-A', 'trust', '-N', ...locale);
    const admitted =
      'host herdwick herdwick all scram-sha-256\nhost replication postgres all trust\n';
    const local = 'local all all trust\n';
    writeFileSync(join(this.data, 'pg_hba.conf'), local + admitted);
    await this.start();
    await this.sql(`create role herdwick login password '${PASSWORD}'`, 'postgres');
    await this.sql('create database herdwick owner herdwick', 'postgres');
  }

  /** Throws its data away, if it has any, and becomes a standby of the other. */
  async follow(primary) {
    await this.kill();
    rmSync(this.data, { recursive: true, force: true });
    const from = ['-h', primary.address, '-p', `${PORT}`, '-U', 'postgres'];
    await this.#run('pg_basebackup', '-D', this.data, ...from, '-R', '-N', '-c', 'fast');
    await this.start();
  }

  /** Also after `kill`. It comes back as what it was, so a deposed primary still takes itself for one. */
  async start() {
    const settings = {
      listen_addresses: this.address,
      port: PORT,
      unix_socket_directories: this.dir,
      shared_buffers: '16MB',
      dynamic_shared_memory_type: 'mmap',
      wal_keep_size: '64MB',
      wal_retrieve_retry_interval: '200ms',
    };
    const flags = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
    this.daemon.start({ argv: this.#argv('postgres', '-D', this.data, ...flags), env: ENV });
    this.pid = Number(readFileSync(join(this.dir, 'pid'), 'utf8'));
    await waitFor(`${this.daemon.name} to start`, () => {
      this.daemon.assertRunning();
      return /ready to accept/.test(this.daemon.log());
    });
  }

  /** As the superuser, over a socket file, so no cut link is in the way. It waits for no standby. */
  sql(text, database = 'herdwick') {
    const to = `host=${this.dir} port=${PORT} user=postgres dbname=${database} options=--synchronous_commit=local`;
    return this.#run('psql', '-XqAt', '-v', 'ON_ERROR_STOP=1', '-c', text, to);
  }

  /** Changes a setting, and waits until new sessions have it. */
  async set(name, value) {
    await this.sql(`alter system set ${name} = '${value}'`);
    await this.sql('select pg_reload_conf()');
    await waitFor(`${name} to change`, async () => (await this.sql(`show ${name}`)) === value);
  }

  /** From then on a commit waits for a standby. It returns once one has connected. */
  async requireStandby() {
    await this.set('synchronous_standby_names', '*');
    const synchronous = "select 1 from pg_stat_replication where sync_state = 'sync'";
    await waitFor('a synchronous standby', () => this.sql(synchronous));
  }

  /** It then takes writes alone, until another follows it and `requireStandby` is called. */
  async promote() {
    await this.set('synchronous_standby_names', '');
    if ((await this.sql('select pg_promote()')) !== 't') throw new Error('It was not promoted.');
  }

  /** Stops all its processes, so that it is silent and its connections stay open. */
  pause() {
    if (!this.daemon.running) return;
    // The first goes first, so that it starts no more.
    signalProcess(this.pid, 'SIGSTOP');
    this.#paused = familyOf([this.pid]).map(({ pid }) => pid);
    for (const pid of this.#paused) signalProcess(pid, 'SIGSTOP');
  }

  resume() {
    for (const pid of this.#paused.splice(0)) signalProcess(pid, 'SIGCONT');
  }

  /** Ends all its processes at once, as a crash of the machine would. */
  async kill() {
    if (!this.daemon.running) return;
    this.pause();
    const pids = this.#paused.splice(0);
    for (const pid of pids) signalProcess(pid, 'SIGKILL');
    await this.daemon.end();
    await waitFor(`${this.daemon.name} to end`, () => !pids.some(isAlive));
    // The seventh line names a segment of shared memory, which would outlive it.
    const lock = join(this.data, 'postmaster.pid');
    const segment = readFileSync(lock, 'utf8').split('\n')[6]?.trim().split(/\s+/)[1];
    const [ipcrm, ...args] = [...this.through, 'ipcrm', '-m', segment];
    if (segment) spawnSync(ipcrm, args);
    rmSync(lock);
  }

  async close() {
    await this.kill();
    await this.daemon.end();
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }

  #argv(name, ...args) {
    return [...this.through, ...AS_USER, program(name), ...args];
  }

  async #run(name, ...args) {
    const { ok, output } = await run({ argv: this.#argv(name, ...args), cwd: this.dir, env: ENV });
    if (!ok) throw new Error(`${name} failed: ${output}`);
    return output;
  }
}

/** HERDWICK_STORE for these servers, in this order. */
export function storeUrl(...servers) {
  const hosts = servers.map(({ address }) => `${address}:${PORT}`).join();
  return `postgres://herdwick:${encodeURIComponent(PASSWORD)}@${hosts}/herdwick`;
}

/**
 * A primary on the first host, and a synchronous standby on the second if there is one. Each host is
 * `{ address, through? }`. By default there are two, on loopback addresses that no other test has.
 */
export async function startPostgres(hosts?) {
  const subnet = hosts ? undefined : await claimSubnet();
  hosts ??= [1, 2].map((last) => ({ address: subnet.address(last) }));
  const servers = hosts.map((host) => new PostgresServer(host));
  const [primary, standby] = servers;
  const close = async () => {
    await Promise.all(servers.map((server) => server.close()));
    subnet?.release();
  };
  try {
    await primary.create();
    await standby?.follow(primary);
    if (standby) await primary.requireStandby();
  } catch (error) {
    await close();
    throw error;
  }
  return { primary, standby, url: storeUrl(...servers), close };
}
