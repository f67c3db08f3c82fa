const web = {
  name: 'web',
  number_of_containers: 2,
  launch_command:
    "serve --id ${COMPONENT_ID} --name '${COMPONENT_INSTANCE_NAME}' $WORK_DIR/${MODE}",
  artifact: { id: '/apps/web 1.tar.gz', type: 'TARBALL' },
  resource: { cpus: 1, memory: '256', additional: { 'yarn.io/gpu': { value: 1 } } },
  restart_policy: 'ON_FAILURE',
  dependencies: ['store'],
  readiness_check: { type: 'HTTP', properties: { url: 'http://${THIS_HOST}:8080/up', timeout: 5 } },
  placement_policy: {
    constraints: [
      { type: 'ANTI_AFFINITY', scope: 'NODE', target_tags: ['web'], node_partitions: ['ssd'] },
    ],
  },
  configuration: {
    env: { SELF: '${SERVICE_NAME}/${COMPONENT_INSTANCE_NAME}/${MODE}' },
    files: [
      { type: 'HADOOP_XML', dest_file: 'site.xml', properties: { 'a.b': '<${SELF}>' } },
      { type: 'PROPERTIES', dest_file: 'app.properties', properties: { id: '${COMPONENT_ID}' } },
      { type: 'TEMPLATE', dest_file: 'motd', properties: { content: '{{who}} ${MODE}', who: 'I' } },
      { type: 'ARCHIVE', dest_file: 'data', src_file: 'hdfs://nn:8020/data.zip' },
    ],
  },
};

const store = {
  name: 'store',
  launch_command: 'store --name ${COMPONENT_NAME.lc}',
  readiness_check: { type: 'PORT', properties: { port: '7000' } },
};

const native = {
  name: 'site',
  version: '1.0',
  queue: 'default',
  lifetime: 3600,
  number_of_containers: 1,
  resource: { cpus: 2, memory: '1024' },
  configuration: {
    env: { MODE: 'live' },
    properties: {
      'yarn.service.container-failure-per-component.threshold': 5,
      'yarn.service.node-blacklist.threshold': '2',
      'yarn.service.failure-count-reset.window': 600,
    },
    files: [{ type: 'JSON', dest_file: 'all.json', properties: { mode: '${MODE}' } }],
  },
  components: [web, store],
};

const docker = {
  name: 'cache',
  quicklinks: { home: 'http://cache-0.${SERVICE_NAME}.${USER}.${DOMAIN}' },
  components: [
    {
      name: 'cache',
      number_of_containers: 3,
      artifact: { id: 'library/redis:7', type: 'DOCKER' },
      launch_command: '--port,6379',
      run_privileged_container: false,
      resource: { cpus: 1, memory: '512' },
      configuration: {
        env: { YARN_CONTAINER_RUNTIME_DOCKER_RUN_OVERRIDE_DISABLE: 'true' },
        properties: {
          'docker.network': 'host',
          'yarn.service.container-health-threshold.percent': '70',
          'yarn.service.container-health-threshold.window-secs': '400',
        },
        files: [{ type: 'YAML', dest_file: '/etc/cache.yaml', properties: { size: '1g' } }],
      },
    },
  ],
};

export const YARNFILES = [native, docker];
