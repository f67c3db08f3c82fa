import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { readHadoopConfig } from '../../../../lib/drivers/yarn/hadoop/config.ts';

export const property = (name, value, extra = '') =>
  `<property><name>${name}</name><value>${value}</value>${extra}</property>`;

export const site = (...parts) =>
  `<?xml version="1.0"?>\n<configuration xmlns:xi="http://www.w3.org/2001/XInclude">\n${parts.join('\n')}\n</configuration>\n`;

/** A folder with these files, for the length of a test. */
export function confDir(files) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'herdwick-conf-')));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  }
  return dir;
}

export function configOf(settings, env = {}) {
  const properties = Object.entries(settings).map(([name, value]) => property(name, value));
  return readHadoopConfig(confDir({ 'yarn-site.xml': site(...properties) }), env);
}
