const schema = 'http://example.org/specification/v2.0.0';

export const RESOURCES = {
  schema,
  metadata: { description: 'A master and its workers' },
  global: {
    'yarn.memory': '256',
    'yarn.container.failure.threshold': '10',
    'yarn.container.failure.window.hours': '1',
    'yarn.container.failure.window.minutes': '30',
    'internal.container.failure.shortlife': '60000',
    'yarn.log.include.patterns': '*.log',
  },
  components: {
    'slider-appmaster': { 'yarn.memory': '1024' },
    MASTER: {
      'yarn.role.priority': '1',
      'yarn.component.instances': '1',
      'yarn.component.placement.policy': '1',
      'yarn.label.expression': 'ssd',
      'yarn.vcores': 'max',
    },
    WORKER: {
      'yarn.role.priority': '0x2',
      'yarn.component.instances': '010',
      'yarn.component.placement.policy': '4',
      'yarn.placement.escalate.seconds': '45',
      'yarn.node.failure.threshold': '2',
      'yarn.container.health.threshold.percent': '80',
      'yarn.container.health.threshold.window.secs': '600',
      'component.unique.names': 'true',
    },
  },
};

export const APP_CONFIG = {
  schema,
  global: {
    'application.def': '/apps/grid.zip',
    java_home: '/usr/lib/jvm/17',
    'env.ROLE': '${CLUSTER_NAME}/${COMPONENT_NAME.lc}',
    'site.global.app_container.release_timeout_secs': '20',
    'site.grid-site.ui.port': '${MASTER.ALLOCATED_PORT}{DEFAULT_0}{PER_CONTAINER}',
    'site.grid-site.root': '${AGENT_WORK_ROOT}/data',
  },
  credentials: { 'jceks://hdfs/user/me/grid.jceks': ['root.password', 'tls-key'] },
  components: {
    'slider-appmaster': { 'jvm.heapsize': '256M' },
    WORKER: { 'env.HEAP': '2g', 'site.peer.port': '${WORKER.ALLOCATED_PORT}' },
  },
};
