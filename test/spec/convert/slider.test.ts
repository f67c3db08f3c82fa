import { expect, test } from 'vitest';
import { convert, lastKeys, printedSpec } from '../helpers.ts';

const resources = (web: object = {}, global: object = {}): object => ({
  global,
  components: {
    'slider-appmaster': {},
    WEB: { 'yarn.role.priority': '1', 'yarn.component.instances': '2', ...web },
  },
});
const webOf = (...files: object[]) => printedSpec(convert(files, 'shop')).roles.WEB;

const POLICY = 'yarn.component.placement.policy';
const LIMIT = 'yarn.container.failure.threshold';
const PER_HOST = 'yarn.node.failure.threshold';
const WINDOW = 'yarn.container.failure.window';
const HEALTH = 'yarn.container.health.threshold';
const LABEL = 'yarn.label.expression';
const MINUTE = 60_000;

test("keeps Slider's defaults", () => {
  expect(webOf({ components: { WEB: { 'yarn.role.priority': '7' } } })).toMatchObject({
    instances: 0,
    priority: 7,
    resources: { memory: 256, vcores: 1 },
    restart: 'always',
    placement: { policy: 'sticky', escalateAfter: 30_000, spread: false },
    failures: { limit: 5, perHost: 3, window: 360 * MINUTE, shortLife: MINUTE, backoff: 0 },
  });
});

test.each([
  [{ 'yarn.memory': 'MAX', 'yarn.vcores': 'max' }, { resources: { memory: 'max', vcores: 'max' } }],
  [{ 'yarn.memory': '0x200', 'yarn.vcores': 4 }, { resources: { memory: 512, vcores: 4 } }],
  [
    { 'yarn.memory': '2G', 'yarn.component.instances': '010' },
    { resources: { memory: 2048 }, instances: 8 },
  ],
  [{ [POLICY]: '1' }, { placement: { policy: 'strict', spread: false } }],
  [{ [POLICY]: '3' }, { placement: { policy: 'anywhere', spread: false } }],
  [{ [POLICY]: '5' }, { placement: { policy: 'anywhere', spread: true } }],
  [{ 'yarn.placement.escalate.seconds': '0' }, { placement: { escalateAfter: 0 } }],
  [{ [LIMIT]: '-2', [PER_HOST]: '-1' }, { failures: { limit: 'unlimited', perHost: 'unlimited' } }],
  [{ [PER_HOST]: '0' }, { failures: { perHost: 0 } }],
  [{ [PER_HOST]: '500' }, { failures: { limit: 5, perHost: 'unlimited' } }],
  [
    { [`${HEALTH}.percent`]: '80', [`${HEALTH}.window.secs`]: '60', [LIMIT]: '2' },
    {
      health: { minPercent: 80, for: MINUTE, after: 10 * MINUTE },
      failures: { limit: 'unlimited' },
    },
  ],
  [{ [`${HEALTH}.percent`]: '101' }, { failures: { limit: 5 } }],
])('carries %j', (web, role) => {
  expect(webOf(resources(web))).toMatchObject(role);
  expect(convert([resources(web)]).losses).toEqual([]);
});

test.each([
  [{ [`${WINDOW}.minutes`]: '30' }, { window: 390 * MINUTE }],
  [{ [`${WINDOW}.hours`]: '0', [`${WINDOW}.seconds`]: '90' }, { window: 90_000 }],
  [{ [`${WINDOW}.hours`]: '0' }, { window: 3650 * 1440 * MINUTE }],
  [{ 'internal.container.failure.shortlife': '5' }, { shortLife: 5000 }],
])('carries the global %j, also when resolved into a component', (global, failures) => {
  expect(webOf(resources({}, global))).toMatchObject({ failures });
  expect(convert([resources(global, global)]).losses).toEqual([]);
});

test('a component takes from global what it lacks, and an empty value overrides', () => {
  const global = { 'yarn.memory': '64', 'yarn.component.instances': '9', [LABEL]: 'ssd' };
  expect(webOf(resources({}, global))).toMatchObject({
    instances: 2,
    resources: { memory: 64 },
    placement: { label: 'ssd' },
  });
  expect(webOf(resources({ [LABEL]: '' }, global))?.placement.label).toBeUndefined();
});

test.each([
  [{ [POLICY]: '17' }, 'left out of flexing'],
  [{ [POLICY]: '8' }, 'no policy 8'],
  [{ [LABEL]: 'a||b' }, 'only one label'],
  [{ [LIMIT]: '20000' }, 'goes up to 10000'],
  [{ [PER_HOST]: '500', [LIMIT]: '0' }, 'goes up to 100'],
  [{ [`${WINDOW}.hours`]: '1' }, 'only from "global"'],
  [{ 'yarn.log.include.patterns': '*.log' }, 'cannot be filtered'],
  [{ 'yarn.memroy': '512' }, 'Did you mean "yarn.memory"?'],
  [{ 'env.A': 'b' }, 'only from appConfig.json'],
])('%j is a loss', (web, reason) => {
  const { document, losses } = convert([resources(web)]);
  expect(document?.roles.WEB?.instances).toBe(2);
  expect(lastKeys(losses)).toEqual([Object.keys(web)[0]]);
  expect(losses[0]?.message).toContain(reason);
});

test.each([
  [resources({ 'yarn.component.instances': '-1' }), 'yarn.component.instances', 'from 0'],
  [resources({ 'yarn.component.instances': '09' }), 'yarn.component.instances', 'octal'],
  [resources({ 'yarn.memory': '1,024' }), 'yarn.memory', 'must be a size'],
  [resources({}, { 'yarn.vcores': '0' }), 'yarn.vcores', 'from 0.001'],
  [resources({}, { [`${WINDOW}.days`]: '-1' }), `${WINDOW}.days`, '0 or more'],
  [{ ...resources(), schema: 'http://example.org/specification/v3' }, 'schema', 'v2.0.0'],
  [
    { global: { 'yarn.role.priority': '1' }, components: { A: {}, B: {} } },
    'yarn.role.priority',
    'priority 1 too',
  ],
  [{ global: { 'yarn.memory': '1' } }, 'components', 'not 0'],
  [{ components: { 'a.b': { 'yarn.memory': '1' } } }, 'a.b', 'only letters'],
])("an error names Slider's own key: %#", (file, key, message) => {
  const { document, errors } = convert([file]);
  expect([document, lastKeys(errors)]).toEqual([undefined, [key]]);
  expect(errors[0]?.message).toContain(message);
});

test('the app is named after its first role, unless a name is given', () => {
  const file = {
    components: { A: { 'yarn.role.priority': 2 }, Z_DB: { 'yarn.role.priority': 1 } },
  };
  expect(convert([file]).document?.name).toBe('z_db');
  expect(convert([file], 'shop').document?.name).toBe('shop');
});

test('appConfig.json gives env, ports and a grace, in either order', () => {
  const appConfig = {
    global: {
      java_home: '/opt/jdk',
      'env.WHO': '${CLUSTER_NAME}/${COMPONENT_NAME.lc}',
      'env.MODE': 'slow',
      'env.PATH': '/x:$PATH',
      'site.global.http.port': '${WEB.ALLOCATED_PORT}{PER_CONTAINER}',
      'site.web-site.http.port': '${WEB.ALLOCATED_PORT}{DEFAULT_0}',
      'site.global.app_container.release_timeout_secs': '50',
    },
    components: { WEB: { 'env.MODE': '' }, 'slider-appmaster': { 'jvm.heapsize': '1G' } },
  };
  const web = webOf(resources(), appConfig);
  expect(web).toMatchObject({ ports: ['http', 'http_2'], stop: { grace: MINUTE } });
  expect(web?.env).toEqual({
    JAVA_HOME: '/opt/jdk',
    WHO: 'shop/web',
    MODE: '',
    PATH: '/x:${PATH}',
  });
  expect(webOf(appConfig, resources())).toEqual(web);
  expect(convert([resources(), appConfig]).losses).toEqual([]);
});

test('the package is unpacked, and credentials become secrets', () => {
  const appConfig = {
    global: { 'application.def': '/apps/web.zip' },
    credentials: { 'jceks://hdfs/user/${USER}/web.jceks': ['root.initial.password'] },
  };
  expect(webOf(resources(), appConfig)).toMatchObject({
    files: { 'app/definition': { from: 'hdfs:///apps/web.zip', unpack: true } },
    secrets: { ROOT_INITIAL_PASSWORD: 'root.initial.password' },
  });
  expect(convert([resources(), appConfig]).losses).toEqual([]);
  const { credentials } = appConfig;
  expect(convert([{ ...resources(), credentials }]).losses).toMatchObject([
    { path: ['credentials'] },
  ]);
});

test('an appConfig.json that sets nothing is taken for one', () => {
  expect(webOf({ global: {}, components: {} }, resources())).toEqual(webOf(resources()));
});

test.each([
  [{ global: { 'application.def': 'web.zip' } }, 'application.def'],
  [{ global: { 'application.def': '/web-${version}.zip' } }, 'application.def'],
  [{ global: { 'site.global.heap': '1g' } }, 'site.global.heap'],
  [{ global: { 'site.a.port': '${DB.ALLOCATED_PORT}' } }, 'site.a.port'],
  [{ global: { 'site.a.port': '${WEB.ALLOCATED_PORT}{DEFAULT_80}' } }, 'site.a.port'],
  [{ global: { 'env.ZK': '${ZK_HOST}' } }, 'env.ZK'],
  [{ global: { 'env.a.b': 'c' } }, 'env.a.b'],
  [{ components: { DB: { 'env.A': 'b' } } }, 'env.A'],
  [{ credentials: { 'jceks://store': ['a.b', 'a-b'] } }, 'credentials'],
])('the appConfig.json %j has a loss', (appConfig, key) => {
  const { document, losses } = convert([resources(), appConfig]);
  expect(document).toBeDefined();
  expect(losses.map(({ fileName, path }) => [fileName, path.at(-1)])).toEqual([['2.json', key]]);
});
