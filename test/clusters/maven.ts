import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { delimiter, join, relative } from 'node:path';
import { tryLock } from './lock.ts';
import { run } from './tether.ts';
import { waitFor } from './wait.ts';

const CACHE = join(import.meta.dirname, '../../.cache/maven');
const GOAL = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath';

export interface Progress {
  signal?: AbortSignal;
  /** Told of anything that takes long. */
  say?: (message: string) => void;
}

/**
 * The jars of some `group:artifact:version`s and of all that they need, joined as `java -cp` takes
 * them. Only the first call for a list needs Maven or the network.
 */
export async function resolveClasspath(
  artifacts: string[],
  { signal, say }: Progress = {},
): Promise<string> {
  const pom = pomFor(artifacts);
  const dir = join(CACHE, createHash('sha256').update(pom).digest('hex').slice(0, 16));
  const cached = readClasspath(dir);
  if (cached) return cached;

  say?.(`Fetching ${artifacts[0]} and what goes with it. This is needed only once.`);
  // One lock for all lists, as Maven before 3.9 does not guard its local repository.
  const patience = { signal, timeoutMs: Infinity };
  const unlock = await waitFor('another download', () => tryLock(CACHE), patience);
  try {
    return readClasspath(dir) ?? (await download(pom, dir, signal));
  } finally {
    unlock();
  }
}

function readClasspath(dir: string): string | undefined {
  const list = join(dir, 'jars');
  if (!existsSync(list)) return undefined;
  const jars = readFileSync(list, 'utf8')
    .split('\n')
    .map((jar) => join(CACHE, jar));
  return jars.every(existsSync) ? jars.join(delimiter) : undefined;
}

async function download(pom: string, dir: string, signal?: AbortSignal): Promise<string> {
  mkdirSync(dir, { recursive: true });
  if (!(await run({ argv: ['mvn', '--version'], cwd: dir }, signal)).ok) {
    throw new Error('Maven is needed, but `mvn --version` fails. On Debian, install maven.');
  }
  writeFileSync(join(dir, 'pom.xml'), pom);
  const draft = join(dir, 'jars.draft');
  const argv = [
    ...['mvn', '--batch-mode', '--quiet', '--strict-checksums', GOAL],
    // Otherwise Maven remembers a failed download for a day.
    '--update-snapshots',
    `-Dmaven.repo.local=${join(CACHE, 'repository')}`,
    `-Dmdep.outputFile=${draft}`,
    '-Dmdep.regenerateFile=true',
  ];
  const { ok, output } = await run({ argv, cwd: dir }, signal);
  if (!ok) throw new Error(`Maven failed: ${/\[ERROR\] (.+)/.exec(output)?.[1] ?? output}`);

  // The list appears last and whole, so an interrupted download is never taken for a finished one.
  // Its paths are relative, so the checkout can move.
  const classpath = readFileSync(draft, 'utf8');
  writeFileSync(
    draft,
    classpath
      .split(delimiter)
      .map((jar) => relative(CACHE, jar))
      .join('\n'),
  );
  renameSync(draft, join(dir, 'jars'));
  return classpath;
}

function pomFor(artifacts: string[]): string {
  const dependencies = artifacts.map((artifact) => {
    const [, group, name, version] = /^([\w.-]+):([\w.-]+):([\w.-]+)$/.exec(artifact) ?? [];
    if (!version) throw new Error(`"${artifact}" is not of the form group:artifact:version.`);
    return `<dependency><groupId>${group}</groupId><artifactId>${name}</artifactId><version>${version}</version></dependency>`;
  });
  return `<project>
<modelVersion>4.0.0</modelVersion>
<groupId>herdwick</groupId><artifactId>classpath</artifactId><version>0</version>
<dependencies>
${dependencies.join('\n')}
</dependencies>
</project>
`;
}
