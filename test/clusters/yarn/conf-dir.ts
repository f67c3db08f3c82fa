import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Settings } from './settings.ts';

/** A setting goes to the first file whose prefix it has. */
const FILES = [
  { name: 'capacity-scheduler.xml', prefix: 'yarn.scheduler.capacity.' },
  { name: 'yarn-site.xml', prefix: 'yarn.' },
  { name: 'ssl-server.xml', prefix: 'ssl.server.' },
  { name: 'core-site.xml', prefix: '' },
];

const FAIR_QUEUES = `<?xml version="1.0"?>
<allocations>
  <queueMaxAMShareDefault>1</queueMaxAMShareDefault>
  <queue name="default"/>
</allocations>
`;

const LOGGING = `log4j.rootLogger=INFO,stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.Target=System.err
log4j.appender.stderr.layout=org.apache.log4j.PatternLayout
log4j.appender.stderr.layout.ConversionPattern=%d{ISO8601} %p %c{1}: %m%n
`;

/** Writes a `HADOOP_CONF_DIR`, for daemons and clients alike. */
export function writeConfDir(dir: string, settings: Settings): void {
  mkdirSync(dir, { recursive: true });
  for (const file of FILES) {
    const properties = Object.entries(settings)
      .filter(([key]) => FILES.find(({ prefix }) => key.startsWith(prefix)) === file)
      .map(([key, value]) => `<name>${escape(key)}</name><value>${escape(value)}</value>`)
      .map((property) => `  <property>${property}</property>\n`);
    const xml = `<?xml version="1.0"?>\n<configuration>\n${properties.join('')}</configuration>\n`;
    writeFileSync(join(dir, file.name), xml);
  }
  writeFileSync(join(dir, 'fair-scheduler.xml'), FAIR_QUEUES);
  writeFileSync(join(dir, 'log4j.properties'), LOGGING);
}

function escape(text: string): string {
  return String(text).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
