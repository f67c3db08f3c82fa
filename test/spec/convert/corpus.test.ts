/**
 * Real files from other projects. They are not ours to ship, so these tests skip without them.
 * Each expected value is read from the file, or is the default that its system documents.
 */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { readSpecFile } from '../../../lib/spec/read/file.ts';
import { convert, lastKeys, printedSpec, refusal } from '../helpers.ts';

const CORPUS = new URL('../../../../shared/corpus/', import.meta.url);
const textOf = (path: string): string => readFileSync(new URL(path, CORPUS), 'utf8');
const yarnfile = (name: string): string => textOf(`yarn-services/${name}.json`);
const slider = (name: string): string => textOf(`slider/${name}.json`);

const SECOND = 1000;
const HOUR = 3600 * SECOND;

interface Expected {
  roles: Record<string, object>;
  lost?: (string | number)[];
  name?: string;
  lifetime?: number;
}

const component = (command: string, instances: number, memory: number, more = {}): object => ({
  command,
  instances,
  resources: { memory, vcores: 1 },
  restart: 'always',
  placement: { policy: 'anywhere', spread: false },
  failures: { limit: 10, perHost: 3, window: 6 * HOUR },
  ...more,
});

const DOCKER = 'YARN_CONTAINER_RUNTIME_DOCKER';
const NGINX = './start_nginx.sh';
const HTTPD = '/usr/bin/run-httpd';
const GREETING = { text: expect.stringContaining(' ${HERDWICK_INSTANCE}!'), template: true };
const SLEEP = 'sleep 3600';
const SPREAD = { placement: { policy: 'anywhere', spread: true } };
const MINUTE_WINDOW = { failures: { limit: 10, window: 60 * SECOND } };
const gpus = (memory: number, count: number): object => ({
  resources: { memory, vcores: 1, gpus: count },
});
const training = (count: number): string =>
  expect.stringMatching(
    `^exec /bin/bash -c 'cd /test/\\S+ && python cifar10_main.py .* --num-gpus=${count}'$`,
  );
const withFile1 = (text: string): object => ({
  files: { 'conf/file1': { text }, 'conf/file2': { text: expect.stringContaining('<name>k3<') } },
});
const hello = (role: object, lost: string[]): Expected => ({
  name: 'hello-world',
  roles: { hello: role },
  lost,
});

const YARNFILES: Record<string, Expected> = {
  sleeper: { name: 'sleeper-service', roles: { sleeper: component('sleep 900000', 2, 256) } },
  'doc-invalid-upgrade-v1': { roles: { sleeper: component('sleep 900000', 1, 256) } },
  'doc-response-hello-world': hello(component(NGINX, 1, 256), []),
  'test-default': {
    name: 'default-app-1',
    lifetime: HOUR,
    roles: { sleep: component(SLEEP, 1, 256, { resources: { memory: 256, vcores: 2 } }) },
  },
  'test-example-app': { name: 'example-app', roles: { simple: component('sleep 2', 1, 128) } },
  appcatalog: {
    roles: {
      catalog: component('run', 1, 2048, {
        env: {
          JAVA_HOME: '/usr/lib/jvm/jre-1.8.0',
          [`${DOCKER}_MOUNTS`]: expect.stringMatching(/:rw$/),
        },
      }),
    },
  },
  'doc-anti-affinity': hello(component(NGINX, 3, 256, SPREAD), [
    'node_attributes',
    'node_partitions',
  ]),
  'doc-response-anti-affinity': hello(component(NGINX, 1, 256, SPREAD), [
    'node_attributes',
    'node_partitions',
  ]),
  'doc-docker-entrypoint': {
    roles: {
      sleeper: component('run sleep 90000', 2, 256, {
        restart: 'on-failure',
        env: { [`${DOCKER}_CONTAINER_NETWORK`]: 'host' },
      }),
    },
  },
  'doc-gpu': hello(component(NGINX, 2, 256, gpus(256, 4)), []),
  'doc-hbase': {
    name: 'hbase-app-1',
    lifetime: HOUR,
    roles: {
      hbasemaster: component('/usr/hdp/current/hbase-master/bin/hbase master start', 1, 2048),
      regionserver: component(
        '/usr/hdp/current/hbase-regionserver/bin/hbase regionserver start',
        3,
        2048,
      ),
    },
    lost: [
      'HBASE_LOG_DIR',
      'dest_file',
      'fs.defaultFS',
      'hbase.zookeeper.quorum',
      'hbase.rootdir',
      'zookeeper.znode.parent',
      'hbase.master.hostname',
      'hbase.regionserver.hostname',
      'quicklinks',
    ],
  },
  'doc-health-threshold': hello(
    component(NGINX, 100, 256, {
      health: { minPercent: 90, for: 400 * SECOND, after: 800 * SECOND },
      failures: { limit: 'unlimited' },
    }),
    [],
  ),
  'doc-hello-world': hello(component(NGINX, 2, 256, { image: 'nginx:latest' }), []),
  httpd: {
    name: 'httpd-service',
    lifetime: HOUR,
    roles: {
      httpd: component(HTTPD, 2, 1024, { files: { 'conf/index.html': GREETING } }),
      'httpd-proxy': component(HTTPD, 1, 1024),
    },
    lost: ['dest_file', 'src_file', 'quicklinks'],
  },
  'httpd-no-dns': {
    lifetime: HOUR,
    roles: {
      httpd: component(HTTPD, 2, 1024, { ports: [{ port: 8080 }], ready: { http: '/' } }),
      'httpd-proxy': component(HTTPD, 1, 1024, { after: { httpd: 'ready' } }),
    },
    lost: ['dest_file', 'src_file', 'quicklinks'],
  },
  'tensorflow-distributed': {
    name: 'distributed-tf',
    roles: {
      master: component(training(2), 1, 4096, gpus(4096, 2)),
      worker: component(training(2), 1, 4096, gpus(4096, 2)),
      ps: component(training(0), 1, 2048),
    },
    lost: ['kerberos_principal'],
  },
  'tensorflow-standalone': {
    roles: { worker: component(training(1), 1, 4096, gpus(4096, 1)) },
    lost: ['kerberos_principal'],
  },
  'test-app': {
    lifetime: HOUR,
    roles: {
      simple: component(SLEEP, 2, 512, MINUTE_WINDOW),
      master: component(SLEEP, 1, 512, MINUTE_WINDOW),
      worker: component(SLEEP, 5, 1024, { ...MINUTE_WINDOW, ...gpus(1024, 5) }),
    },
    lost: ['resource-1'],
  },
  'test-app-override': {
    lifetime: HOUR,
    roles: {
      simple: component(SLEEP, 2, 512, withFile1('k1=overridden\nk2=v2\n')),
      master: component(SLEEP, 2, 512, withFile1('k1=v1\nk2=v2\n')),
      worker: component(SLEEP, 2, 1024),
    },
  },
  'test-external1': {
    lifetime: HOUR,
    roles: { other: component(SLEEP, 2, 512) },
    lost: ['artifact', 1],
  },
  'test-external2': {
    lifetime: HOUR,
    roles: { another: component(SLEEP, 1, 512) },
    lost: ['artifact'],
  },
  'test-external3': {
    lifetime: HOUR,
    roles: { 'volume-service': component(SLEEP, 1, 512) },
    lost: ['', 'yarn.io/csi-volume'],
  },
};

/** A Slider role. `placement` and `failures` have what differs from Slider's defaults. */
const role = (
  priority: number | undefined,
  instances: number,
  memory: number,
  { placement = {}, failures = {}, ...more }: Record<string, object> = {},
): object => ({
  command: 'run',
  ...(priority && { priority }),
  instances,
  resources: { memory, vcores: 1 },
  restart: 'always',
  placement: { policy: 'sticky', escalateAfter: 30 * SECOND, spread: false, ...placement },
  failures: {
    limit: 5,
    perHost: 3,
    window: 6 * HOUR,
    shortLife: 60 * SECOND,
    backoff: 0,
    ...failures,
  },
  ...more,
});

const STRICT = { placement: { policy: 'strict' } };
const NO_LIMIT = { failures: { limit: 'unlimited' } };
const escalate = (seconds: number): Record<string, object> => ({
  placement: { escalateAfter: seconds * SECOND },
});

const RESOURCES: Record<string, Expected> = {
  accumulo: {
    roles: {
      ACCUMULO_MASTER: role(1, 1, 256),
      ACCUMULO_TSERVER: role(2, 1, 512),
      ACCUMULO_MONITOR: role(3, 1, 128),
      ACCUMULO_GC: role(4, 1, 128),
      ACCUMULO_TRACER: role(5, 1, 256),
      ACCUMULO_PROXY: role(6, 1, 128),
    },
  },
  'anti-affinity': { roles: { SLEEP_100: role(1, 1, 128), SLEEP_LONG: role(2, 0, 128, SPREAD) } },
  hbase: {
    roles: {
      HBASE_MASTER: role(1, 1, 1500, escalate(10)),
      HBASE_REGIONSERVER: role(2, 1, 1500, { ...escalate(60), failures: { limit: 15 } }),
      HBASE_REST: role(3, 1, 556, STRICT),
      HBASE_THRIFT: role(4, 1, 556, STRICT),
      HBASE_THRIFT2: role(5, 1, 556, STRICT),
    },
  },
  'health-many': {
    roles: { COMMAND_LOGGER: role(1, 10_000, 128, { failures: { perHost: 'unlimited' } }) },
  },
  'health-unique-60': {
    roles: {
      COMMAND_LOGGER: role(1, 3, 128, {
        health: { minPercent: 60, for: 5 * SECOND, after: SECOND },
        failures: { limit: 'unlimited', perHost: 'unlimited' },
      }),
    },
    lost: ['yarn.node.failure.threshold'],
  },
  kafka: {
    roles: { KAFKA_BROKER: role(1, 5, 768, { ...STRICT, failures: { limit: 10, window: HOUR } }) },
  },
  'label-and': {
    roles: { echo: role(1, 1, 256), 'hbase-master': role(2, 1, 257), 'hbase-rs': role(4, 0, 258) },
    lost: ['yarn.label.expression'],
  },
  memcached: { roles: { MEMCACHED: role(1, 1, 256) } },
  'no-priority': { roles: { master: role(undefined, 1, 1024), worker: role(undefined, 5, 512) } },
  'queue-labels': { roles: { COMMAND_LOGGER: role(1, 1, 128, { placement: { label: 'blue' } }) } },
  storm: {
    roles: {
      NIMBUS: role(1, 1, 2048),
      STORM_UI_SERVER: role(2, 1, 1278),
      DRPC_SERVER: role(3, 1, 1278),
      SUPERVISOR: role(4, 1, 3072),
    },
  },
  template: { roles: { MYAPP_COMPONENT: role(1, 1, 256, escalate(60)) } },
  tensorflow: {
    roles: {
      ps: role(1, 2, 2048, NO_LIMIT),
      chiefworker: role(2, 1, 4096, NO_LIMIT),
      worker: role(3, 5, 2048, NO_LIMIT),
      tensorboard: role(4, 1, 4096),
    },
  },
  'unique-names': { roles: { COMMAND_LOGGER: role(1, 2, 128) } },
  'zero-instances': { roles: { COMMAND_LOGGER: role(1, 0, 128) } },
};

const JAVA = { env: { JAVA_HOME: '/usr/jdk64/jdk1.7.0_67' } };

/** What an appConfig.json adds to the resources.json of its package. */
const PAIRS = {
  kafka: { KAFKA_BROKER: { ports: ['server'] } },
  memcached: { MEMCACHED: { ...JAVA, ports: ['listen'] } },
  storm: {
    NIMBUS: { ...JAVA, ports: ['nimbus_thrift'] },
    STORM_UI_SERVER: { ...JAVA, ports: ['ui'] },
    DRPC_SERVER: { ...JAVA, ports: [] },
    SUPERVISOR: { ...JAVA, ports: ['logviewer'] },
  },
  tensorflow: {
    ps: { ports: ['ps'] },
    chiefworker: { ports: ['chiefworker'] },
    worker: { ports: ['worker'] },
    tensorboard: { ports: ['tensorboard'] },
  },
};

const OTHER_KINDS = {
  'slider/SOURCES.md': 'Markdown',
  'slider/appconfig-external-component.json': "application's appConfig.json",
  'slider/appconfig-kafka.json': "application's appConfig.json",
  'slider/appconfig-memcached.json': "application's appConfig.json",
  'slider/appconfig-storm.json': "application's appConfig.json",
  'slider/appconfig-tensorflow.json': "application's appConfig.json",
  'slider/conftree-empty.json': 'configuration tree',
  'slider/conftree-overridden.json': 'configuration tree',
  'slider/conftree-overridden-resolved.json': 'configuration tree',
  'slider/internal-default.json': 'internal.json',
  'slider/internal-example.json': 'internal.json',
  'yarn-services/SOURCES.md': 'Markdown',
  'yarn-services/doc-request-flex.json': 'REST API',
};

const INCOMPLETE = {
  'doc-invalid-upgrade-v2': 'is missing from this Yarnfile',
  'test-external0': 'this Yarnfile only includes other services',
};

function check(text: string, { lost = [], ...expected }: Expected): void {
  const conversion = convert([text]);
  const spec = printedSpec(conversion);
  expect(spec).toMatchObject(expected);
  expect(Object.keys(spec.roles)).toEqual(Object.keys(expected.roles));
  expect(spec.lifetime).toBe(expected.lifetime);
  expect(new Set(lastKeys(conversion.losses))).toEqual(new Set(lost));
}

describe.skipIf(!existsSync(CORPUS))('real files', () => {
  test('every file is covered', () => {
    const files = ['slider', 'yarn-services'].flatMap((folder) =>
      readdirSync(new URL(folder, CORPUS)).map((name) => `${folder}/${name}`),
    );
    const covered = [
      ...Object.keys({ ...YARNFILES, ...INCOMPLETE }).map((name) => `yarn-services/${name}.json`),
      ...Object.keys(RESOURCES).map((name) => `slider/resources-${name}.json`),
      ...Object.keys(OTHER_KINDS),
    ];
    expect(files.sort()).toEqual(covered.sort());
  });

  test.each(Object.entries(YARNFILES))('the Yarnfile %s converts', (name, expected) => {
    check(yarnfile(name), expected);
    const run = () => readSpecFile(yarnfile(name), name).spec;
    if (expected.lost?.length) expect(refusal(run).message).toContain('herdwick convert --lossy');
    else if (yarnfile(name).includes('_RUN_OVERRIDE_DISABLE')) {
      expect(refusal(run).message).toContain("its image's own command");
    } else expect(run()).toEqual(printedSpec(convert([yarnfile(name)])));
  });

  test.each(Object.entries(INCOMPLETE))('the Yarnfile %s is incomplete', (name, message) => {
    expect(convert([yarnfile(name)]).errors).toMatchObject([
      { message: expect.stringContaining(message) },
    ]);
  });

  test('a Yarnfile with no name converts when given one', () => {
    expect(printedSpec(convert([yarnfile('doc-invalid-upgrade-v2')], 'v2'))).toMatchObject({
      name: 'v2',
      roles: { sleeper: component('sleep 1200000', 1, 256) },
    });
  });

  test.each(Object.entries(RESOURCES))('the resources of %s convert', (name, expected) => {
    check(slider(`resources-${name}`), expected);
  });

  test.each(Object.entries(PAIRS))('the appConfig of %s adds to them', (name, roles) => {
    const appConfig = slider(`appconfig-${name}`);
    const conversion = convert([appConfig, slider(`resources-${name}`)]);
    expect(printedSpec(conversion)).toMatchObject({ roles });
    expect(printedSpec(conversion)).toMatchObject(RESOURCES[name] as object);
    expect(conversion.losses).not.toEqual([]);
    const named = lastKeys([...conversion.losses, ...conversion.notes]);
    const settings = Object.entries(JSON.parse(appConfig).global)
      .filter(([key, value]) => value !== '' && key !== 'java_home')
      .map(([key]) => key);
    expect(named).toEqual(expect.arrayContaining(settings));
  });

  test('an included Slider application is a loss', () => {
    const files = ['resources-anti-affinity', 'appconfig-external-component'].map(slider);
    expect(convert(files).losses).toMatchObject([
      { message: expect.stringContaining('another application cannot be included') },
    ]);
  });

  test.each(Object.entries(OTHER_KINDS))('%s is told by its kind', (path, kind) => {
    expect(refusal(() => convert([textOf(path)])).message).toContain(kind);
  });

  test('no Slider file runs, and each points to convert', () => {
    for (const name of readdirSync(new URL('slider', CORPUS)).filter((n) => n.endsWith('.json'))) {
      const { message } = refusal(() => readSpecFile(textOf(`slider/${name}`), name));
      expect(message).toMatch(/Apache Slider file.*`herdwick convert/);
    }
  });
});
