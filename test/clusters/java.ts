import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const OLDEST = 17;
const ADVICE = 'On Debian, install openjdk-17-jdk-headless.';

/** The home of the Java that `JAVA_HOME` names, or else of the one on the `PATH`. */
export async function findJava(): Promise<string> {
  const java = process.env.JAVA_HOME ? join(process.env.JAVA_HOME, 'bin/java') : 'java';
  const { stderr } = await promisify(execFile)(java, [
    '-XshowSettings:properties',
    '-version',
  ]).catch((cause) => {
    throw new Error(`Java ${OLDEST} is needed, but \`${java}\` does not run. ${ADVICE}`, { cause });
  });
  const home = /java\.home = (.+)/.exec(stderr)?.[1];
  const version = /java\.specification\.version = (.+)/.exec(stderr)?.[1];
  if (home && Number(version) >= OLDEST) return home;
  throw new Error(`Java ${OLDEST} is needed, but \`${java}\` is version ${version}. ${ADVICE}`);
}

/** Flags for a JVM that starts fast, stays small, writes only under `dir` and asks no name server. */
export function prepareJvm(dir: string): string[] {
  const hosts = join(dir, 'hosts');
  writeFileSync(hosts, `127.0.0.1 localhost ${hostname()}\n`);
  return [
    '-Xmx512m',
    '-XX:+UseSerialGC',
    '-XX:TieredStopAtLevel=1',
    // These spare a fifth of a start: checking jars that passed their checksums, and the full
    // collections that loading so many classes would set off.
    '-XX:+UnlockDiagnosticVMOptions',
    '-XX:-BytecodeVerificationRemote',
    '-XX:MetaspaceSize=128m',
    '-XX:-UsePerfData',
    '-Djava.net.preferIPv4Stack=true',
    `-Djava.io.tmpdir=${dir}`,
    `-Djdk.net.hosts.file=${hosts}`,
  ];
}
