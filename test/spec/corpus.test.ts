/** Real files from other projects. They are not ours to ship, so these tests skip without them. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { readSpecFile } from '../../lib/spec/file.ts';
import { convertYarnfile } from '../../lib/spec/yarnfile/service.ts';
import { refusal } from './helpers.ts';

const CORPUS = new URL('../../../shared/corpus/', import.meta.url);
const textOf = (path: string): string => readFileSync(new URL(path, CORPUS), 'utf8');
const filesIn = (folder: string): string[] =>
  readdirSync(new URL(folder, CORPUS)).filter((name) => name.endsWith('.json'));
const read = (name: string): ReturnType<typeof readSpecFile> =>
  readSpecFile(textOf(`yarn-services/${name}.json`), name);

const role = (command: string, instances: number, memory: number, vcores = 1): object => ({
  command,
  instances,
  resources: { memory, vcores },
});

const RUNS = {
  sleeper: { name: 'sleeper-service', roles: { sleeper: role('sleep 900000', 2, 256) } },
  'doc-invalid-upgrade-v1': { roles: { sleeper: role('sleep 900000', 1, 256) } },
  'doc-response-hello-world': { roles: { hello: role('./start_nginx.sh', 1, 256) } },
  'test-default': { lifetime: 3_600_000, roles: { sleep: role('sleep 3600', 1, 256, 2) } },
  'test-example-app': { roles: { simple: role('sleep 2', 1, 128) } },
};

const DOCKER = 'YARN_CONTAINER_RUNTIME_DOCKER';

/** The keys that each refusal names. */
const REFUSED = {
  appcatalog: ['launch_command', 'artifact', `${DOCKER}_RUN_OVERRIDE_DISABLE`, `${DOCKER}_MOUNTS`],
  'doc-anti-affinity': ['artifact', 'node_attributes', 'node_partitions'],
  'doc-docker-entrypoint': ['artifact', `${DOCKER}_RUN_OVERRIDE_DISABLE`, 'docker.network'],
  'doc-gpu': ['artifact'],
  'doc-hbase': ['artifact', 'HBASE_LOG_DIR', 'files', 'quicklinks'],
  'doc-health-threshold': ['artifact'],
  'doc-hello-world': ['artifact'],
  'doc-invalid-upgrade-v2': ['name'],
  'doc-request-flex': ['name', 'launch_command', 'memory'],
  'doc-response-anti-affinity': ['node_attributes', 'node_partitions'],
  httpd: ['artifact', 'files', 'quicklinks'],
  'httpd-no-dns': ['artifact', 'files', 'quicklinks'],
  'tensorflow-distributed': ['kerberos_principal'],
  'tensorflow-standalone': ['kerberos_principal'],
  'test-app': ['resource-1'],
  'test-app-override': ['files'],
  'test-external0': ['artifact'],
  'test-external1': ['artifact', 1],
  'test-external2': ['artifact'],
  'test-external3': ['', 'yarn.io/csi-volume'],
};

const CARRIED_DESPITE_LOSSES = {
  'doc-gpu': { hello: { resources: { gpus: 4 } } },
  'doc-health-threshold': { hello: { health: { minPercent: 90, for: '6m40s', after: '13m20s' } } },
  'httpd-no-dns': { httpd: { ready: { http: '/' } }, 'httpd-proxy': { after: ['httpd'] } },
  'test-app': { simple: { resources: { memory: '512Mi' }, failures: { window: '1m' } } },
};

describe.skipIf(!existsSync(CORPUS))('real files', () => {
  test('every Yarnfile is covered', () => {
    const covered = Object.keys({ ...RUNS, ...REFUSED }).map((name) => `${name}.json`);
    expect(filesIn('yarn-services').sort()).toEqual(covered.sort());
  });

  test.each(Object.entries(RUNS))('%s runs as it is', (name, spec) => {
    expect(read(name)).toMatchObject({ spec, notes: [] });
  });

  test.each(Object.entries(REFUSED))('%s is refused', (name, keys) => {
    const { issues } = refusal(() => read(name));
    expect(new Set(issues.map(({ path }) => path.at(-1)))).toEqual(new Set<unknown>(keys));
  });

  test.each(Object.entries(CARRIED_DESPITE_LOSSES))('%s converts with losses', (name, roles) => {
    const { document } = convertYarnfile(JSON.parse(textOf(`yarn-services/${name}.json`)));
    expect(document).toMatchObject({ roles });
  });

  test('every Slider file is called one', () => {
    const messages = filesIn('slider').map(
      (name) => refusal(() => readSpecFile(textOf(`slider/${name}`), name)).issues[0]?.message,
    );
    expect([...new Set(messages)]).toEqual([expect.stringContaining('Apache Slider file')]);
  });
});
