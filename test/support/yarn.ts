// A real YARN cluster in a scratch folder. Benchmarks use it too, so it takes nothing from vitest.
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { YarnCluster } from '../clusters/yarn/cluster.ts';
import type { YarnOptions } from '../clusters/yarn/settings.ts';
import type { Prerequisite } from './prerequisite.ts';

export { resolveClasspath } from '../clusters/maven.ts';
export type { YarnCluster, YarnOptions };

export const YARN: Prerequisite[] = [
  { name: 'Linux', probe: ['test', '-d', '/proc/self/fd'] },
  {
    name: 'Java 17 (on Debian, openjdk-17-jdk-headless)',
    // Older releases refuse this flag.
    probe: [
      'sh',
      '-c',
      '"${JAVA_HOME:+$JAVA_HOME/bin/}java" --enable-native-access=ALL-UNNAMED -version',
    ],
  },
  { name: 'Maven', probe: ['sh', '-c', 'command -v mvn'] },
];

/** For `kerberos: true`. The KDC comes from conda-forge, and the add-on is built on first use. */
export const KERBEROS: Prerequisite[] = [
  ...YARN,
  { name: 'micromamba', probe: ['micromamba', '--version'] },
  { name: 'a JDK', probe: ['sh', '-c', 'command -v "${JAVA_HOME:+$JAVA_HOME/bin/}javac"'] },
  {
    name: 'g++, make and python3',
    probe: ['sh', '-c', 'command -v g++ && command -v make && command -v python3'],
  },
  {
    name: "MIT Kerberos's libraries (on Debian, libgssapi-krb5-2)",
    probe: ['sh', '-c', '/sbin/ldconfig -p | grep -q libgssapi_krb5.so.2'],
  },
];

/** `close` also deletes the folder, unless KEEP_YARN is set. A failed start keeps its logs. */
export async function startYarn(options: YarnOptions = {}): Promise<YarnCluster> {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'herdwick-yarn-')));
  const cluster = await YarnCluster.start(dir, options);
  const stop = cluster.close.bind(cluster);
  return Object.assign(cluster, {
    async close() {
      await stop();
      if (process.env.KEEP_YARN) console.error(`The cluster's files are kept in ${dir}.`);
      else rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
    },
  });
}
