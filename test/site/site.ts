// The real parts, each on a host of its own. Herdwick's have only the flags that say where things are.
import { copyFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Progress } from '../clusters/maven.ts';
import { writeConfDir } from '../clusters/yarn/conf-dir.ts';
import { DEFAULT_VERSION, installHadoop } from '../clusters/yarn/hadoop.ts';
import { NODE_PORT, nodeSettings, sharedSettings } from '../clusters/yarn/settings.ts';
import { installZooKeeper } from '../clusters/zookeeper/programs.ts';
import { CLIENT_PORT, serverConfig } from '../clusters/zookeeper/settings.ts';
import { installStock, STOCK } from '../stock/packages.ts';
import { ROOT, SECRET, TOKEN } from '../support/bin.ts';
import { POSTGRES } from '../support/postgres.ts';
import { YARN } from '../support/yarn.ts';
import { Database } from './database.ts';
import { type Form, hostsOf, type Kind } from './forms.ts';
import { NAMESPACES } from './isolation.ts';
import { Network } from './network.ts';
import { Part } from './part.ts';

export const SITE = [...NAMESPACES, ...YARN, ...STOCK, POSTGRES];

/** Hadoop's own expiries, of 10 and 15 minutes, would outlast a run. */
const YARN_SETTINGS = {
  'yarn.nm.liveness-monitor.expiry-interval-ms': '60000',
  'yarn.am.liveness-monitor.expiry-interval-ms': '180000',
  // As on most clusters, an NM that restarts keeps its containers.
  'yarn.nodemanager.recovery.enabled': 'true',
  'yarn.nodemanager.recovery.supervised': 'true',
};

/** Nothing can be fetched from inside a site, so the command first calls this outside. */
export async function installPrograms(dir: string, progress: Progress = {}) {
  const places = { confDir: join(dir, 'conf'), tmpDir: join(dir, 'tmp') };
  return {
    stock: await installStock(progress),
    hadoop: await installHadoop(DEFAULT_VERSION, places, progress),
    zookeeper: await installZooKeeper(places.tmpDir, progress),
  };
}

export class Site {
  /** The value of HERDWICK_URL. */
  readonly url: string;
  readonly database: Database;
  readonly parts: Record<Kind, Part[]>;

  static async open(dir: string, form: Form): Promise<Site> {
    const names = Object.keys(form.hosts).flatMap((kind) => hostsOf(form, kind));
    const network = await Network.open(dir, names);
    const programs = await installPrograms(dir);
    // A JVM here reads this file in place of /etc/hosts.
    copyFileSync('/etc/hosts', join(dir, 'tmp/hosts'));
    process.env.PATH = `${programs.stock}/bin:${process.env.PATH}`;
    // PostgreSQL's folders are made there, and must go with the site's.
    process.env.TMPDIR = dir;
    const site = new Site(dir, form, network, programs);
    await site.#start();
    return site;
  }

  private constructor(
    dir: string,
    form: Form,
    readonly network: Network,
    { hadoop, zookeeper },
  ) {
    const hosts = (kind) => hostsOf(form, kind).map((name) => network.hosts.get(name));
    const parts = (kind, up, command) =>
      hosts(kind).map((host, index) => new Part(host, dir, command(host.name, index), up));
    const listed = (kind, text) => hostsOf(form, kind).map(text).join(',');
    this.url = listed('server', (name) => `http://${name}:7420`);
    this.database = new Database(hosts('database'));

    const set = { ...YARN_SETTINGS, 'yarn.nodemanager.force.path': process.env.PATH };
    writeConfDir(join(dir, 'conf'), sharedSettings(dir, hostsOf(form, 'rm'), { set }));
    const herdwick = (name, args, env) => ({
      argv: [process.execPath, join(ROOT, 'dist/herdwick.js'), ...args],
      env: {
        PATH: process.env.PATH,
        HOME: join(dir, name),
        HERDWICK_WEBHOOK_SECRET: SECRET,
        ...env,
      },
    });
    const ensemble = listed('zookeeper', (name) => `${name}:${CLIENT_PORT}`);

    this.parts = {
      database: [this.database.primary, this.database.standby],
      server: parts('server', /is listening/, (name) =>
        herdwick(name, ['serve', '--driver', 'none', '--listen', name], {
          HERDWICK_STORE: this.database.url,
          HERDWICK_TOKEN: TOKEN,
        }),
      ),
      sidecar: parts('sidecar', /is running/, (name) =>
        herdwick(name, ['sidecar', '--driver', 'yarn', '--zookeeper', ensemble], {
          HERDWICK_URL: this.url,
          HADOOP_CONF_DIR: join(dir, 'conf'),
        }),
      ),
      zookeeper: parts('zookeeper', /binding to port/, (name, index) => {
        const config = join(dir, name, 'zoo.cfg');
        writeFileSync(config, serverConfig(name, hostsOf(form, 'zookeeper')));
        writeFileSync(join(dir, name, 'disk/myid'), `${index + 1}\n`);
        // Its configuration names `./data`.
        symlinkSync('disk', join(dir, name, 'data'));
        return zookeeper.server(config);
      }),
      rm: parts('rm', /Transitioned to active state/, () => hadoop.daemon('resourcemanager', {})),
      nm: parts('nm', /Registered with ResourceManager/, (name, index) =>
        hadoop.daemon('nodemanager', nodeSettings(join(dir, name), name, index, {})),
      ),
    };
  }

  /** The one that took the highest epoch. */
  activeSidecar(): Part {
    const epochOf = (part) => {
      const terms = [...part.story().matchAll(/now active, with epoch (\d+)/g)];
      return Number(terms.at(-1)?.[1] ?? 0);
    };
    return this.parts.sidecar.toSorted((a, b) => epochOf(b) - epochOf(a))[0];
  }

  /** The nodes that the RM has given up and that have not returned, by the RM's own log. */
  nodesGivenUp(): string[] {
    const log = this.parts.rm[0].story();
    const isLost = (name) =>
      log.lastIndexOf(`${name}:${NODE_PORT} as it is now LOST`) >
      log.lastIndexOf(`NodeManager from node ${name}(`);
    return this.parts.nm.map(({ name }) => name).filter(isLost);
  }

  /** Throws if a daemon has ended by itself. */
  checkParts(): void {
    const all = Object.values(this.parts).flat();
    const gone = all.find(({ wanted, daemon }) => wanted && !daemon.running);
    if (gone) throw new Error(`${gone.name} ended by itself.`);
  }

  async #start(): Promise<void> {
    const start = (...kinds) =>
      Promise.all(kinds.flatMap((kind) => this.parts[kind]).map((part) => part.start()));
    await Promise.all([
      start('zookeeper', 'rm', 'nm'),
      this.database.start().then(() => start('server')),
    ]);
    await start('sidecar');
  }
}
