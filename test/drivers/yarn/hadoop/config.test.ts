import { userInfo } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { systemClock } from '../../../../lib/base/clock.ts';
import { findRms, findRmWebUrls } from '../../../../lib/drivers/yarn/hadoop/addresses.ts';
import { readHadoopConfig } from '../../../../lib/drivers/yarn/hadoop/config.ts';
import { Hadoop } from '../../../../lib/drivers/yarn/hadoop/hadoop.ts';
import { confDir, configOf, property, site } from './conf-dir.ts';

const RM = 'yarn.resourcemanager';
const FINAL = '<final>true</final>';

const read = (files) => readHadoopConfig(confDir(files), {});
const values = (config, ...keys) => keys.map((key) => config.get(key));
const places = (config, service) =>
  findRms(config, service).map(({ host, port }) => `${host} ${port}`);

describe('the folder', () => {
  test('is the one given, or HADOOP_CONF_DIR, or etc/hadoop under HADOOP_HOME', () => {
    const dir = confDir({
      'given/core-site.xml': site(property('from', 'given')),
      'conf/yarn-site.xml': site(property('from', 'conf')),
      'etc/hadoop/yarn-site.xml': site(property('from', 'home')),
    });
    const env = { HADOOP_CONF_DIR: join(dir, 'conf'), HADOOP_HOME: dir };
    expect(readHadoopConfig(join(dir, 'given'), env).get('from')).toBe('given');
    expect(readHadoopConfig(undefined, env).get('from')).toBe('conf');
    expect(readHadoopConfig(undefined, { HADOOP_HOME: dir }).get('from')).toBe('home');
  });

  test('must be named, and hold a site file', () => {
    expect(() => readHadoopConfig(undefined, {})).toThrow('Set HADOOP_CONF_DIR');
    const dir = confDir({ 'hdfs-site.xml': site() });
    expect(() => readHadoopConfig(dir, {})).toThrow(`no core-site.xml or yarn-site.xml in ${dir}`);
  });
});

describe('a setting', () => {
  test('takes its last value, unless an earlier one is final or the last is empty', () => {
    const config = read({
      'core-site.xml': site(
        property('later', 'core'),
        property('final', 'core', FINAL),
        property('locked', '', FINAL),
        property('emptied', 'core'),
      ),
      'yarn-site.xml': site(
        ...['later', 'final', 'locked'].map((name) => property(name, 'yarn')),
        property('emptied', ''),
      ),
    });
    const found = values(config, 'later', 'final', 'locked', 'emptied');
    expect(found).toEqual(['yarn', 'core', undefined, 'core']);
  });

  test('may be spread over lines, in attributes, or in CDATA', () => {
    const config = read({
      'yarn-site.xml': site(
        property('\n  a\n', '\n  1 <!-- not 2 -->\n'),
        '<property name="b" value="2" final="true"/>',
        property('b', '3'),
        property('c', '<![CDATA[<&>]]>&amp;'),
        `<!-- ${property('d', '4')} -->`,
      ),
    });
    expect(values(config, 'a', 'b', 'c', 'd')).toEqual(['1', '2', '<&>&', undefined]);
  });

  test('reads as a boolean, a number or a list', () => {
    const config = configOf({ on: ' TRUE ', odd: 'yes', ms: '250', list: 'a, b,\n c,' });
    expect([config.getBoolean('on', false), config.getBoolean('odd', false)]).toEqual([
      true,
      false,
    ]);
    expect([config.getNumber('ms', 1), config.getNumber('unset', 1)]).toEqual([250, 1]);
    expect(config.getList('list')).toEqual(['a', 'b', 'c']);
    expect(() => config.getNumber('odd', 1)).toThrow(`odd in ${config.dir} is "yes", which is not`);
  });

  test.each([
    ['${a}-${a}', '1-1'],
    ['${via}', '1'],
    ['${b${a}}', 'nested'],
    ['${dollars}', "$& $' $1"],
    ['${unset}/${a}', '${unset}/${a}'],
    ['x${key}', 'x${key}'],
    ['${user.name}', userInfo().username],
    ['${yarn.resourcemanager.address}', '0.0.0.0:8032'],
    ['${env.SET}', 'set'],
    ['${env.UNSET}', '${env.UNSET}'],
    ['${env.SET:-else} ${env.EMPTY:-else} ${env.UNSET:-else}', 'set else else'],
    ['${env.SET-else} [${env.EMPTY-else}] ${env.UNSET-else}', 'set [] else'],
    ['${env.UNSET:-${a}}', '1'],
  ])('of %s reads as %s', (key, expected) => {
    const others = { a: '1', via: '${a}', b1: 'nested', dollars: "$&amp; $' $1" };
    expect(configOf({ ...others, key }, { SET: 'set', EMPTY: '' }).get('key')).toBe(expected);
  });

  test('is refused if its references go in a circle', () => {
    const config = configOf({ a: '${b}', b: '${a}' });
    expect(() => config.get('a')).toThrow(/setting a in .* go in a circle/);
  });
});

describe('an include', () => {
  const include = (href, inner = '') => `<xi:include href="${href}">${inner}</xi:include>`;

  test('applies where it stands, and is relative to its own file', () => {
    const elsewhere = confDir({ 'far.xml': site(property('far', 'yes')) });
    const config = read({
      'yarn-site.xml': site(
        property('before', 'outer'),
        include('sub/part.xml'),
        property('after', 'outer'),
        include(pathToFileURL(join(elsewhere, 'far.xml'))),
      ),
      'sub/part.xml': site(
        property('before', 'inner'),
        property('after', 'inner'),
        include('lone.xml'),
      ),
      'sub/lone.xml': property('lone', 'yes'),
    });
    const found = values(config, 'before', 'after', 'lone', 'far');
    expect(found).toEqual(['inner', 'outer', 'yes', 'yes']);
  });

  test('of a missing file uses its fallback', () => {
    const fallback = `<xi:fallback>${property('a', '1')}</xi:fallback>`;
    expect(read({ 'yarn-site.xml': site(include('gone.xml', fallback)) }).get('a')).toBe('1');
  });

  test.each([
    ['gone.xml', 'there is no such file, and no fallback'],
    ['yarn-site.xml', 'it would include itself'],
    ['hdfs:///conf/part.xml', 'only local files are read'],
    ['file://part.xml', 'only local files are read'],
    ['file:///%zz', "it is not a file's URL"],
  ])('of %s is refused', (href, why) => {
    expect(() => read({ 'yarn-site.xml': site(include(href)) })).toThrow(
      `yarn-site.xml, line 3: cannot include "${href}": ${why}.`,
    );
  });
});

describe('a file', () => {
  const text = site(property('a', 'café'));
  const declaring = (encoding) => text.replace('?>', ` encoding="${encoding}"?>`);

  test.each([
    ['a byte order mark and CRLF', `\ufeff${text.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\ufeff${declaring('UTF-16')}`, 'utf16le')],
    ['Latin-1', Buffer.from(declaring('ISO-8859-1'), 'latin1')],
    ['a stylesheet', text.replace('?>', '?><?xml-stylesheet href="configuration.xsl"?>')],
  ])('may have %s', (_, content) => {
    expect(read({ 'yarn-site.xml': content }).get('a')).toBe('café');
  });

  test.each([
    ['empty', '', /line 1: not well-formed XML: missing root/],
    ['cut short', text.replace('</configuration>', ''), /not well-formed XML: unclosed/],
    ['badly nested', text.replace('</value>', '</name>'), /line 3: not well-formed XML: .*value/],
    ['closed too often', text + '</configuration>'.repeat(2), /a tag is out of place/],
    ['nested too deep', site('<a>'.repeat(101) + '</a>'.repeat(101)), /nested over 100 levels/],
    ['with an unknown entity', site(property('a', '&nbsp;')), /line 3: .*&nbsp;/],
    ['of another kind', '<allocations/>', /not a Hadoop configuration: .* <allocations>/],
    ['in an undeclared encoding', Buffer.from(text, 'latin1'), /not valid for encoding utf-8/],
  ])('%s is refused by name', (_, content, cause) => {
    const dir = confDir({ 'core-site.xml': site(), 'yarn-site.xml': content });
    expect(() => readHadoopConfig(dir, {})).toThrow(join(dir, 'yarn-site.xml'));
    expect(() => readHadoopConfig(dir, {})).toThrow(cause);
  });

  test('that is included takes the blame for its own fault', () => {
    const files = { 'yarn-site.xml': site('<xi:include href="part.xml"/>'), 'part.xml': '<a>' };
    expect(() => read(files)).toThrow(/part\.xml, line 1: not well-formed/);
  });
});

describe('the ResourceManager', () => {
  test('is on this machine by default, and the advice says so', () => {
    const config = configOf({});
    expect(places(config, 'address')).toEqual(['0.0.0.0 8032']);
    expect(findRms(config, 'address')[0].advice).toContain(`set ${RM}.hostname`);
  });

  test('has default ports on its host name, unless an address is set', () => {
    const config = configOf({ [`${RM}.hostname`]: 'rm', [`${RM}.address`]: '[::1]:9032' });
    expect(places(config, 'address')).toEqual(['::1 9032']);
    expect(places(config, 'scheduler.address')).toEqual(['rm 8030']);
    expect(findRmWebUrls(config)).toEqual(['http://rm:8088']);
  });

  const ha = {
    [`${RM}.hostname`]: 'ignored',
    [`${RM}.ha.enabled`]: 'true',
    [`${RM}.ha.rm-ids`]: 'x, y',
    [`${RM}.hostname.x`]: 'one',
    [`${RM}.hostname.y`]: 'two',
  };

  test('is one of several under HA', () => {
    const config = configOf({
      ...ha,
      [`${RM}.address.y`]: 'b:1',
      'yarn.http.policy': 'HTTPS_ONLY',
    });
    expect(places(config, 'address')).toEqual(['one 8032', 'b 1']);
    expect(places(config, 'scheduler.address')).toEqual(['one 8030', 'two 8030']);
    expect(findRmWebUrls(config)).toEqual(['https://one:8090', 'https://two:8090']);
  });

  test.each([
    [{ ...ha, [`${RM}.ha.rm-ids`]: '' }, /rm-ids in .* is not set, but HA is on/],
    [{ ...ha, [`${RM}.ha.rm-ids`]: 'x,z' }, /hostname\.z in .* is not set/],
    [{ [`${RM}.hostname`]: '${master}' }, /is "\$\{master\}:8032", which is not a host/],
    [{ [`${RM}.address`]: 'rm:99999' }, /is "rm:99999", which is not a host/],
  ])('must have an address (%#)', (settings, message) => {
    expect(() => findRms(configOf(settings), 'address')).toThrow(message);
  });
});

describe('a client', () => {
  test.each([
    ['hadoop.security.authentication', 'token', /is "token", and Herdwick needs simple/],
    ['hadoop.rpc.protection', 'privacy,auth-conf', /has "auth-conf", which is none of/],
  ])('refuses %s = %s', (key, value, message) => {
    expect(() => new Hadoop(configOf({ [key]: value }), {}, systemClock)).toThrow(message);
  });

  test.each([
    ['missing.pem', /ca-file .* names .*missing\.pem, which cannot be read \(ENOENT\)/],
    [import.meta.filename, /ca-file .* holds no certificate/],
  ])('refuses a CA file that is of no use (%#)', (file, message) => {
    const config = configOf({ 'yarn.http.policy': 'HTTPS_ONLY', 'herdwick.ca-file': file });
    expect(() => new Hadoop(config, {}, systemClock)).toThrow(message);
  });

  test('starts on a Kerberos cluster with no ticket', () => {
    const config = configOf({ 'hadoop.security.authentication': ' KERBEROS ' });
    expect(new Hadoop(config, {}, systemClock)).toMatchObject({
      secure: true,
      canNegotiate: true,
    });
    expect(new Hadoop(configOf({}), {}, systemClock)).toMatchObject({
      secure: false,
      canNegotiate: false,
    });
  });

  test('acts as HADOOP_USER_NAME, or else as the user of the process', () => {
    expect(new Hadoop(configOf({}), { HADOOP_USER_NAME: 'alice' }, systemClock).user).toBe('alice');
    expect(new Hadoop(configOf({}), {}, systemClock).user).toBe(userInfo().username);
  });
});
