// A folder of Hadoop's settings, as far as the client that is made from it. Nothing is connected.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join, resolve } from 'node:path';
import { systemClock } from '../../../lib/base/clock.ts';
import { findRmWebUrls } from '../../../lib/drivers/yarn/hadoop/addresses.ts';
import { readHadoopConfig } from '../../../lib/drivers/yarn/hadoop/config.ts';
import { Hadoop } from '../../../lib/drivers/yarn/hadoop/hadoop.ts';
import { textMutator } from '../mutate/text.ts';
import { plainError, type Target } from '../target.ts';

const MAX_LENGTH = 256 * 1024;
const RM = 'yarn.resourcemanager';
const ENV = { HADOOP_USER_NAME: 'me', RM: 'rm.test' };

/** In the harness's scratch folder. */
const DIR = resolve('conf');

// A mutant may include any path. To the reader, there is nothing outside its folder.
const { existsSync } = fs;
fs.existsSync = (path) => String(path).startsWith(DIR) && existsSync(path);
syncBuiltinESMExports();

const property = (name, value) =>
  `<property><name>${name}</name><value>${value}</value></property>`;
const include = (href) => `<xi:include href="${href}"/>`;
const site = (...parts) =>
  `<?xml version="1.0" encoding="UTF-8"?>\n<configuration xmlns:xi="http://www.w3.org/2001/XInclude">\n${parts.join('\n')}\n</configuration>\n`;

const single = {
  'core-site.xml': site(
    property('hadoop.rpc.protection', 'privacy, integrity'),
    '<property name="ipc.client.connect.timeout" value="2000" final="true"/><!-- a &amp; b -->',
  ),
  'yarn-site.xml': site(
    property(`${RM}.hostname`, '<![CDATA[${env.RM:-rm}]]>'),
    include('more.xml'),
  ),
  'more.xml': site(property('yarn.http.policy', 'HTTPS_ONLY')),
};
const pair = {
  'yarn-site.xml': site(
    property(`${RM}.ha.enabled`, 'true'),
    property(`${RM}.ha.rm-ids`, 'a,\n b'),
    property(`${RM}.hostname.a`, '${user.name}.test'),
    property(`${RM}.hostname.b`, '[::1]'),
    '<xi:include href="absent.xml"><xi:fallback/></xi:include>',
  ),
};
const alone = (...parts) => ({ 'yarn-site.xml': site(...parts) });

const mutateText = textMutator(
  [
    ...[
      '<a>',
      '</a>',
      '<a/>',
      '<![CDATA[',
      '<!--',
      '&amp;',
      '&#0;',
      '&e;',
      '<!DOCTYPE a [',
      'file:',
    ],
    ...['yarn-site.xml', '.', 'more.xml'].map(include),
    ...[`\${${RM}.address}`, '${env.', 'UTF-16', ' ', ','],
  ],
  MAX_LENGTH,
);

/** Changes inside values leave the XML whole. */
function mutateXml(xml: string, random): string {
  const values = [...xml.matchAll(/(?<=<value>|<name>|href=")[^<"]+/g)];
  if (values.length === 0 || random.chance(0.4)) return mutateText(xml, random);
  const { 0: value, index } = random.pick(values);
  return xml.slice(0, index) + mutateText(value, random) + xml.slice(index + value.length);
}

export const hadoopSite: Target<Record<string, string>> = {
  seeds: [single, pair],
  hostile: {
    'deep elements': () => alone('<a>'.repeat(8000), '</a>'.repeat(8000)),
    'a deep value': () => alone(property('a', '<a>'.repeat(8000) + '</a>'.repeat(8000))),
    'end tags after the root': () => alone('</configuration></configuration>'),
    'an entity bomb': () => {
      const level = (_, at) => `<!ENTITY e${at + 1} "&e${at};&e${at};">`;
      const entities = Array.from({ length: 40 }, level).join('');
      return {
        'yarn-site.xml': `<!DOCTYPE c [<!ENTITY e0 "a">${entities}]><configuration>&e40;</configuration>`,
      };
    },
    'an include bomb': () => {
      const level = (_, at) => [
        `${at}.xml`,
        site(at < 40 ? include(`${at + 1}.xml`).repeat(2) : ''),
      ];
      return {
        ...alone(include('0.xml')),
        ...Object.fromEntries(Array.from({ length: 41 }, level)),
      };
    },
    'a URL that is no path': () => alone(include('file:///%zz'), include('file:///a%2Fb')),
    'a list full of spaces': () =>
      alone(property('hadoop.rpc.protection', `a${' '.repeat(MAX_LENGTH)}b`)),
    'inherited variables': () =>
      alone(property(`${RM}.hostname`, '${env.__proto__}${env.toString}')),
  },
  mutate(files, random) {
    const name = random.pick(Object.keys(files));
    return { ...files, [name]: mutateXml(files[name], random) };
  },
  read(files) {
    fs.rmSync(DIR, { recursive: true, force: true });
    fs.mkdirSync(DIR);
    for (const [name, text] of Object.entries(files)) fs.writeFileSync(join(DIR, name), text);
    findRmWebUrls(new Hadoop(readHadoopConfig(DIR, ENV), ENV, systemClock).config);
  },
  refuses: (error) => plainError(/./)(error) && error.message.includes(DIR),
  inputsPerRound: 80,
};
