// Between them these use nearly every key of a spec.

const shop = {
  name: 'shop',
  cluster: 'east',
  queue: 'root.web',
  startTimeout: '10m',
  lifetime: '1d12h',
  env: { MODE: 'live', LITERAL: '$${not.this}' },
  roles: {
    db: {
      command: ['postgres', '-p', '5432'],
      priority: 1,
      resources: { memory: '1.5G', vcores: 'max' },
      ports: [{ name: 'sql', port: 5432 }],
      data: true,
      secrets: { PASSWORD: 'shop-db' },
      placement: { policy: 'strict', label: 'ssd' },
      ready: { command: 'pg_isready', restartAfter: '1m' },
    },
    web: {
      command: 'serve --db ${db-0.sql} --peers ${web.http}',
      instances: 3,
      image: 'node:22',
      env: { DB: '${db.sql}', RETRIES: 3 },
      ports: ['http'],
      after: ['db'],
      placement: { policy: 'sticky', escalateAfter: '30s', spread: true },
      failures: { limit: 10, perHost: 3, window: '6h', shortLife: '60s', backoff: '500ms' },
      health: { minPercent: 65, for: '10m', after: '10m' },
      stop: { grace: '30s', drain: '5s' },
      ready: { http: '/healthz', port: 'http' },
      update: { batch: 2, onFailure: 'rollback', timeout: '5m', minReady: '2s' },
    },
  },
};

const training = {
  name: 'training',
  gang: { roles: ['ps', 'worker'], timeout: '10m', restarts: 3, preset: 'tensorflow' },
  files: { 'conf/peers': { text: 'ps=${ps.gang} me=${HERDWICK_INDEX}\n', template: true } },
  roles: {
    ps: { command: 'serve', files: { 'bin/run': { base64: 'IyEvYmluL3No', executable: true } } },
    worker: {
      command: 'train',
      instances: 4,
      restart: 'on-failure',
      resources: { memory: 512, gpus: 1 },
      files: { lib: { from: 'hdfs:///apps/lib.tgz', unpack: true, sha256: 'ab'.repeat(32) } },
      slow: { mode: 'act', policies: ['stall'], window: '60s', stallAfter: '5m', maxAttempts: 4 },
    },
  },
};

export const SPECS = [shop, training];

/** What JSON cannot say. */
export const YAML_SPEC = `%YAML 1.2
---
name: relay # a comment
files: [run.sh, ./conf]
roles:
  first: &shared
    command: |
      echo "one"
      exec sleep 1
    env: { A: 1.10, B: ~, C: !!str yes, D: "\\u00e9\\n" }
    ports:
      - http
  second:
    <<: *shared
    instances: '2'
    resources: { memory: 64 mb }
    ? restart
    : >-
      never
...
`;
