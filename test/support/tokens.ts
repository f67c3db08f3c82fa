// Token files for tests, what Hadoop's own code makes of them, and the search for their tokens.
import { execFile } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import type { Credentials } from '../../lib/drivers/yarn/hadoop/credentials.ts';
import { findJava, prepareJvm } from '../clusters/java.ts';
import { DEFAULT_VERSION } from '../clusters/yarn/hadoop.ts';
import { resolveClasspath } from './yarn.ts';

const token = (kind: string, service: string) => ({
  // Long enough for a length of two bytes.
  identifier: randomBytes(300),
  password: randomBytes(20),
  kind,
  service,
});

/** `file` is for the sidecar, and `passed` what of it containers should get. */
export function freshTokens(): { file: Credentials; passed: Credentials } {
  const tokens = new Map([['hdfs', token('SOME_FILE_SYSTEM_TOKEN', 'ha-hdfs:größe')]]);
  const odd = Buffer.concat([Buffer.from('\0\n'), randomBytes(24), Buffer.of(0, 0xe2)]);
  // Enough of them that Hadoop's hash table puts some on either side of the launch.
  const secrets = new Map([...'abcdefghijklmnop'].map((name) => [`key.${name}`, odd]));
  const own = new Map([['am', token('YARN_AM_RM_TOKEN', 'rm:8030')]]);
  return { file: { tokens: new Map([...own, ...tokens]), secrets }, passed: { tokens, secrets } };
}

/** As Tokens.java prints them. */
export function shown({ tokens, secrets }: Credentials): string {
  const digest = (bytes) => createHash('sha256').update(bytes).digest('hex').slice(0, 16);
  const lines = [
    ...[...tokens].map(([alias, { kind, service, identifier, password }]) =>
      [alias, kind, service, digest(identifier), digest(password)].join(' '),
    ),
    ...[...secrets].map(([alias, secret]) => `${alias} ${digest(secret)}`),
  ];
  return lines.sort().join('; ');
}

/** Compiles Tokens.java into `dir`, and gives the command that runs it. */
export async function tokensProgram(dir: string): Promise<string[]> {
  const jars = await resolveClasspath([`org.apache.hadoop:hadoop-common:${DEFAULT_VERSION}`]);
  const bin = join(await findJava(), 'bin');
  const source = join(import.meta.dirname, 'Tokens.java');
  await promisify(execFile)(join(bin, 'javac'), ['-proc:none', '-cp', jars, '-d', dir, source]);
  const flags = [...prepareJvm(dir), '-Dfile.encoding=UTF-8', '-cp', [dir, jars].join(delimiter)];
  return [join(bin, 'java'), ...flags, 'Tokens'];
}

/** The forms in which any of the tokens or secrets show in a text, whose raw bytes are Latin-1. */
export function leaksIn(text: string, ...files: Credentials[]): string[] {
  const values = files.flatMap(({ tokens, secrets }) => [
    ...[...tokens.values()].flatMap(({ identifier, password }) => [identifier, password]),
    ...secrets.values(),
  ]);
  const found = values.flatMap((value) => {
    const hex = value.toString('hex');
    const forms = [
      ['raw', value.toString('latin1')],
      ['raw', value.toString()],
      ['hex', hex],
      ['hex', hex.toUpperCase()],
      ['hex', hex.replace(/..(?!$)/g, '$& ')],
    ];
    // Inside a longer text, a value's base64 depends on where it starts.
    for (const skipped of [0, 1, 2]) {
      for (const encoding of ['base64', 'base64url'] as const) {
        forms.push([encoding, value.subarray(skipped).toString(encoding).slice(0, -4)]);
      }
    }
    return forms.filter(([, form]) => text.includes(form)).map(([name]) => name);
  });
  return [...new Set(found)];
}
