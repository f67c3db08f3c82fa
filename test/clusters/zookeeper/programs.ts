// ZooKeeper's server and its CLI, run straight from Maven's jars.
import { join } from 'node:path';
import { findJava, prepareJvm } from '../java.ts';
import { type Progress, resolveClasspath } from '../maven.ts';
import type { Command } from '../tether.ts';

const ARTIFACTS = [
  'org.apache.zookeeper:zookeeper:3.9.6',
  // ZooKeeper's pom leaves these to its distribution: a logger, two for the server, one for the CLI.
  'org.slf4j:slf4j-simple:2.0.13',
  'io.dropwizard.metrics:metrics-core:4.1.12.1',
  'org.xerial.snappy:snappy-java:1.1.10.5',
  'commons-cli:commons-cli:1.5.0',
];

export interface Programs {
  server(configFile: string): Command;
  cli(args: string[]): Command;
}

export async function installZooKeeper(dir: string, progress: Progress): Promise<Programs> {
  const java = join(await findJava(), 'bin/java');
  const env = { LANG: 'C.UTF-8', CLASSPATH: await resolveClasspath(ARTIFACTS, progress) };
  const flags = [...prepareJvm(dir), '-Xms16m', '-Xmx256m'];

  const program = (main: string, level: string): ((args: string[]) => Command) => {
    const logging = [
      `defaultLogLevel=${level}`,
      'showDateTime=true',
      'dateTimeFormat=HH:mm:ss.SSS',
    ];
    const argv = [
      java,
      ...flags,
      ...logging.map((each) => `-Dorg.slf4j.simpleLogger.${each}`),
      main,
    ];
    return (args) => ({ argv: [...argv, ...args], cwd: dir, env });
  };
  const server = program('org.apache.zookeeper.server.quorum.QuorumPeerMain', 'INFO');
  return {
    server: (configFile) => server([configFile]),
    cli: program('org.apache.zookeeper.ZooKeeperMain', 'OFF'),
  };
}
