// What a secure cluster and its clients need beyond Hadoop's jars.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { installFromConda } from '../../conda.ts';
import { findJava } from '../../java.ts';
import type { Progress } from '../../maven.ts';
import { doOnce } from '../../once.ts';
import { run } from '../../tether.ts';

const ROOT = join(import.meta.dirname, '../../../..');
const PACKAGES = ['krb5=1.22.2', 'openssl=3'];
const STAND_IN = join(import.meta.dirname, 'SecureIOUtils.java');

/** The prefix of MIT Kerberos and OpenSSL. */
export function installSecurity(progress: Progress): Promise<string> {
  return installFromConda('kerberos', PACKAGES, progress);
}

/** `npm run setup` runs no install scripts, so the `kerberos` package comes without its binary. */
export async function buildAddOn(prefix: string, progress: Progress): Promise<void> {
  const { signal } = progress;
  const done = async (): Promise<boolean> =>
    (await run({ argv: [process.execPath, '-e', 'require("kerberos")'], cwd: ROOT }, signal)).ok;
  const work = async (): Promise<void> => {
    const node = dirname(dirname(process.execPath));
    const env = {
      ...process.env,
      npm_config_build_from_source: 'true',
      // Otherwise node-gyp downloads Node's headers.
      ...(existsSync(join(node, 'include/node/node_api.h')) && { npm_config_nodedir: node }),
      // Only the headers come from there: at run time it opens the system's libraries.
      CPATH: join(prefix, 'include'),
      CXXFLAGS: '-O0',
      JOBS: 'max',
    };
    const { output } = await run({ argv: ['npm', 'rebuild', 'kerberos'], cwd: ROOT, env }, signal);
    if (await done()) return;
    const needs = 'On Debian it needs g++, make, python3 and libgssapi-krb5-2';
    throw new Error(`The kerberos add-on does not load. ${needs}. npm said: ${output}`);
  };
  await doOnce({ lock: ROOT, doing: 'Building the kerberos add-on', done, work }, progress);
}

/** A folder for the front of the class path. */
export async function compileStandIn(progress: Progress): Promise<string> {
  const hash = createHash('sha256').update(readFileSync(STAND_IN)).digest('hex');
  const classes = join(ROOT, '.cache/kerberos', `classes-${hash.slice(0, 16)}`);
  const work = async (): Promise<void> => {
    const draft = `${classes}.draft`;
    mkdirSync(draft, { recursive: true });
    const argv = [join(await findJava(), 'bin/javac'), '--release', '17', '-d', draft, STAND_IN];
    const { ok, output } = await run({ argv, cwd: draft }, progress.signal);
    if (!ok) throw new Error(`javac failed: ${output}`);
    renameSync(draft, classes);
  };
  const doing = 'Compiling a stand-in for SecureIOUtils';
  await doOnce({ lock: classes, doing, done: () => existsSync(classes), work }, progress);
  return classes;
}
