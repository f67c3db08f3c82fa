import type { Hadoop } from './hadoop/hadoop.ts';
import type { NodeReport } from './hadoop/records.ts';
import { NodeWeb } from './node/web.ts';
import { Nodes } from './nodes.ts';
import { Ports } from './ports.ts';

/** Any user can write there, and unlike the NM's own folders it outlasts a restart of the NM. */
const DEFAULT_DATA_DIR = '/var/tmp';

/** What all runs on one cluster share. */
export class Cluster {
  readonly nodes: Nodes;
  readonly ports = new Ports();
  readonly web: NodeWeb;
  readonly steers: boolean;
  readonly dataDir: string;
  readonly nodeHeartbeatMs: number;
  /** The scheduler's name for a node. */
  readonly nodeName: (node: NodeReport) => string;
  /** Its names for a host's nodes. */
  readonly namesOn: (host: string) => string[];

  constructor(
    readonly hadoop: Hadoop,
    /** Of the functions. */
    readonly url: string,
  ) {
    const { config } = hadoop;
    this.nodes = new Nodes(hadoop.rm);
    this.web = new NodeWeb(hadoop);
    this.steers = config.getBoolean('herdwick.steer-requests', true);
    this.dataDir = config.get('herdwick.data-dir') ?? DEFAULT_DATA_DIR;
    if (!this.dataDir.startsWith('/')) {
      throw new Error(`herdwick.data-dir must be an absolute path, and is "${this.dataDir}".`);
    }
    const heartbeat = 'yarn.resourcemanager.nodemanagers.heartbeat-interval-ms';
    this.nodeHeartbeatMs = config.getNumber(heartbeat, 1000);
    const withPort = config.getBoolean('yarn.scheduler.include-port-in-node-name', false);
    this.nodeName = ({ node, host }) => (withPort ? node : host);
    this.namesOn = (host) => (withPort ? this.nodes.on(host).map(this.nodeName) : [host]);
  }

  close(): void {
    this.web.close();
    this.hadoop.close();
  }
}
