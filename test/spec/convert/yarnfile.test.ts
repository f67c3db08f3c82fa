import { expect, test } from 'vitest';
import { inBash } from '../../../lib/spec/convert/yarnfile/shell.ts';
import { readSpecFile } from '../../../lib/spec/read/file.ts';
import { convert, printedSpec, refusal } from '../helpers.ts';

const base = { number_of_containers: 2, launch_command: 'serve' };
const yarnfile = (web: object, service: object = {}): object => ({
  name: 'shop',
  version: '1',
  resource: { cpus: 2, memory: '512' },
  components: [
    { name: 'web', ...base, ...web },
    { name: 'db', ...base },
  ],
  ...service,
});
const read = (file: object): ReturnType<typeof readSpecFile> =>
  readSpecFile(JSON.stringify(file, null, 2), 'y.json');
const settings = (given: Record<string, unknown>): object => ({
  configuration: {
    properties: Object.fromEntries(
      Object.entries(given).map(([key, value]) => [`yarn.service.${key}`, value]),
    ),
  },
});
const constraint = (given: object): object => ({
  placement_policy: {
    constraints: [{ type: 'ANTI_AFFINITY', scope: 'node', target_tags: ['web'], ...given }],
  },
});

test.each([
  [
    { restart_policy: null },
    {
      instances: 2,
      restart: 'always',
      resources: { memory: 512, vcores: 2 },
      failures: { limit: 10 },
    },
  ],
  [
    { resource: { memory: '64', additional: { 'yarn.io/gpu': { value: 2, unit: '' } } } },
    { resources: { memory: 64, vcores: 1, gpus: 2 } },
  ],
  [
    { restart_policy: 'ON_FAILURE', dependencies: ['db'] },
    { restart: 'on-failure', after: { db: 'ready' } },
  ],
  [constraint({ node_partitions: ['gpu'] }), { placement: { spread: true, label: 'gpu' } }],
  [
    constraint({ node_partitions: ['gpu'], target_tags: [] }),
    { placement: { spread: false, label: 'gpu' } },
  ],
  [
    { readiness_check: { type: 'HTTP', properties: { url: 'http://${THIS_HOST}:8080/up' } } },
    { ports: [{ name: 'http', port: 8080 }], ready: { http: '/up', port: 'http' } },
  ],
  [
    { readiness_check: { type: 'PORT', properties: { port: '53' } } },
    { ports: [{ name: 'main', port: 53 }], ready: { port: 'main' } },
  ],
  [
    settings({
      'container-failure-per-component.threshold': '4',
      'node-blacklist.threshold': '1',
      'failure-count-reset.window': '60',
    }),
    { failures: { limit: 4, perHost: 1, window: 60_000 } },
  ],
  [
    settings({
      'container-health-threshold.percent': '90',
      'container-health-threshold.window-secs': '400',
    }),
    { health: { minPercent: 90, for: 400_000, after: 600_000 }, failures: { limit: 'unlimited' } },
  ],
  [
    settings({ 'node-blacklist.threshold': 1000, 'container-failure.retry.max': 0 }),
    { failures: { limit: 10, perHost: 'unlimited' } },
  ],
  [settings({ 'node-blacklist.threshold': -1 }), { failures: { perHost: 0 } }],
  [
    { launch_command: "run ${SERVICE_NAME} ${COMPONENT_ID} '${COMPONENT_INSTANCE_NAME}' $HOME" },
    { command: inBash(`run shop \${HERDWICK_INDEX} ''"\${HERDWICK_INSTANCE}"'' $HOME`) },
  ],
  [{ launch_command: 'run -i ${COMPONENT_ID}' }, { command: 'run -i ${HERDWICK_INDEX}' }],
  [{ launch_command: 'run &>log' }, { command: "exec /bin/bash -c 'run &>log'" }],
  [
    { configuration: { env: { PATH: '$PATH:/${SERVICE_NAME}', OPTS: '${OPTS}x' } } },
    { env: { PATH: '${PATH}:/shop', OPTS: '${OPTS}x' } },
  ],
])('carries %j', (web, role) => expect(read(yarnfile(web)).spec.roles.web).toMatchObject(role));

test("merges env, and carries the service's own keys", () => {
  const configuration = {
    env: { A: 'service', B: '${COMPONENT_NAME}' },
    properties: { colour: 'red' },
  };
  const file = yarnfile(
    { configuration: { env: { A: '${B}!' } } },
    { configuration, queue: 'batch', lifetime: '60' },
  );
  const { spec, notes } = read(file);
  expect(spec).toMatchObject({
    queue: 'batch',
    lifetime: 60_000,
    roles: { web: { env: { A: 'web!', B: 'web' } }, db: { env: { A: 'service', B: 'db' } } },
  });
  expect(notes).toEqual([
    expect.stringMatching(/^y\.json:\d+: configuration\.properties\.colour: ignored/),
  ]);
});

test.each([
  [{ artifact: { id: 'app.tgz', type: 'TARBALL' } }, 'id'],
  [{ restart_polcy: 'NEVER' }, 'restart_polcy'],
  [{ run_privileged_container: true }, 'run_privileged_container'],
  [{ launch_command: 'run ${DB-0_HOST}' }, 'launch_command'],
  [{ launch_command: 'run > $LOG_DIR/out' }, 'launch_command'],
  [{ configuration: { env: { PATH: '$HOME/bin:$PATH' } } }, 'PATH'],
  [{ configuration: { env: { PATH: '\\$PATH' } } }, 'PATH'],
  [{ configuration: { env: { LOG_DIR: '$LOG_DIR/a' } } }, 'LOG_DIR'],
  [{ readiness_check: { type: 'HTTP', properties: { url: 'https://elsewhere' } } }, 'url'],
  [constraint({ scope: 'RACK' }), 0],
  [{ configuration: { env: { 'a.b': 'c' } } }, 'a.b'],
  [settings({ 'container-failure.retry.max': 3 }), 'yarn.service.container-failure.retry.max'],
  [
    settings({ 'container-failure-per-component.threshold': 0 }),
    'yarn.service.container-failure-per-component.threshold',
  ],
])('%j is a loss, which only the converter lets by', (web, key) => {
  const { document, losses } = convert([yarnfile(web)]);
  expect(losses.map(({ path }) => path.at(-1))).toEqual([key]);
  expect(document?.roles.web?.instances).toBe(2);
  expect(refusal(() => read(yarnfile(web))).message).toContain(losses[0]?.message);
});

test.each([
  [
    { number_of_containers: -1 },
    'y.json:11: components[0].number_of_containers: must be a whole number',
  ],
  [
    { dependencies: ['bd'] },
    'y.json:14: components[0].dependencies[0]: there is no role "bd". Did you mean "db"?',
  ],
  [{ resource: { memory: '1', cpus: 0 } }, 'y.json:15: components[0].resource.cpus: must be'],
  [{ launch_command: ['run', '${COMPONENT_ID}'] }, 'components[0].launch_command: must be text'],
  [{ name: 'db' }, 'components[1].name: "db" is used twice'],
  [{ name: '__proto__' }, 'components[0].name: JavaScript reserves'],
])("an error in %j names the Yarnfile's own key", (web, expected) => {
  expect(refusal(() => read(yarnfile(web))).message).toContain(expected);
});

test.each([{ components: { web: base } }, base])('%j is a Yarnfile that lacks its list', (rest) => {
  expect(convert([{ name: 'shop', ...rest }]).errors).toMatchObject([
    { path: ['components'], message: expect.stringContaining('must be a list') },
  ]);
});

test("a given name replaces the file's, in variables too", () => {
  const spec = printedSpec(convert([yarnfile({ launch_command: 'run ${SERVICE_NAME}' })], 'mall'));
  expect(spec).toMatchObject({ name: 'mall', roles: { web: { command: 'run mall' } } });
});

test("an image's entry point is left to be written, before its arguments", () => {
  const web = {
    artifact: { id: 'nginx' },
    launch_command: "-g, it's; on",
    configuration: { env: { YARN_CONTAINER_RUNTIME_DOCKER_RUN_OVERRIDE_DISABLE: 'true' } },
  };
  expect(printedSpec(convert([yarnfile(web)])).roles.web?.command).toBe(`run -g 'it'\\''s; on'`);
});
