import { defineConfig } from 'vitest/config';

// A file's name gives its tier. `npm test` runs the files with no tier in their name and those of
// `servers`, which start processes. Neither kind may need more than Node, bash, coreutils and sed.
const SERVERS = 'test/**/*.servers.test.ts';
// These need another program or right, and name it if it is missing, or are too slow for `npm test`.
const CLUSTERS = 'test/**/*.clusters.test.ts';
const FULL = 'test/**/*.full.test.ts';
const PYTORCH = 'test/**/*.pytorch.test.ts';
const KUBELET = 'test/**/*.kubelet.test.ts';

const env = {
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
};

// The timeouts only catch hangs: tests wait on conditions, and none measures speed.
const tier = (name, include, exclude, timeout) => ({
  test: {
    name,
    env,
    include: [include],
    exclude,
    testTimeout: timeout,
    hookTimeout: timeout,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});

export default defineConfig({
  test: {
    maxWorkers: 2,
    globalSetup: 'lib/dashboard/build.js',
    projects: [
      tier('quick', 'test/**/*.test.ts', [SERVERS, CLUSTERS, FULL, PYTORCH, KUBELET], 60_000),
      tier('servers', SERVERS, [], 180_000),
      tier('clusters', CLUSTERS, [], 180_000),
      tier('full', FULL, [], 900_000),
      tier('pytorch', PYTORCH, [], 900_000),
      tier('kubelet', KUBELET, [], 300_000),
    ],
  },
});
