// The cluster as the benchmarks see it: from outside both systems.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { YarnCluster } from '../../clusters/yarn/cluster.ts';
import { say } from '../scope.ts';

const LIVE = 'NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING';

export class Cluster {
  static async start(scope, options) {
    say(`Starting Hadoop ${options.version}.`);
    const progress = { signal: scope.signal, say };
    const yarn = await YarnCluster.start(scope.folder('yarn'), options, progress);
    scope.defer(() => yarn.close());
    const { hadoopVersion } = (await yarn.rest('info')).clusterInfo;
    return Object.assign(new Cluster(), { scope, yarn, version: hadoopVersion });
  }

  async containers() {
    return (await this.yarn.rest('metrics')).clusterMetrics.containersAllocated;
  }

  async isEmpty() {
    const { apps } = await this.yarn.rest(`apps?states=${LIVE}`);
    return !apps?.app?.length && (await this.containers()) === 0;
  }

  /** As the container's NM logged it. Nothing until then, or for an exit with 0. */
  exitCode({ host, container }) {
    const log = readFileSync(join(this.yarn.dir, `nm${this.yarn.hosts.indexOf(host)}/log`), 'utf8');
    return new RegExp(`Exit code from container ${container} is : (\\d+)`).exec(log)?.[1];
  }

  /** A copy of the cluster's `HADOOP_CONF_DIR`, with more settings for one client. */
  confDirWith(settings) {
    const dir = this.scope.folder('conf');
    cpSync(this.yarn.confDir, dir, { recursive: true });
    const properties = Object.entries(settings).map(
      ([key, value]) => `  <property><name>${key}</name><value>${value}</value></property>\n`,
    );
    const file = join(dir, 'yarn-site.xml');
    const end = '</configuration>';
    writeFileSync(
      file,
      readFileSync(file, 'utf8').replace(end, () => properties.join('') + end),
    );
    return dir;
  }
}
