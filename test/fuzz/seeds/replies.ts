// A call of each kind whose reply is read, and a reply to it.

const app = { id: 7, clusterTimestamp: '1700000000000' };
const id = { attempt: { app, attempt: 1 }, id: String(2 ** 40 + 2) };
const node = { host: 'node-1', port: 8041 };
const resource = { memoryMb: 1024, vcores: 2, others: [{ name: 'yarn.io/gpu', value: 1 }] };

export const TOKEN = {
  identifier: Buffer.from('identifier'),
  password: Buffer.from('password'),
  kind: 'YARN_AM_RM_TOKEN',
  service: '',
};

const container = { id, node, httpAddress: 'node-1:8042', resource, token: TOKEN, askId: 3 };
const status = { id, state: 3, diagnostics: 'Killed.', exitStatus: -105, subState: 5 };
const report = { node, rack: '/r1', used: resource, capability: resource, state: 2, labels: ['a'] };
const nmTokens = [{ node, token: TOKEN }];
const exception = { text: 'is not handled by this NodeManager', className: 'a.b.YarnException' };
const failures = [{ id, exception }];

const CONTAINER = 'container_e01_1700000000000_0007_01_000002';
const NO_ASKS = { responseId: 1, progress: 0, asks: [], release: [], blacklist: {} };

export const CALLS = {
  getNewApplication: {
    call: ({ rm }) => rm.getNewApplication(),
    reply: { id: app, maximum: resource },
  },
  getApplicationReport: {
    call: ({ rm }) => rm.getApplicationReport('application_1700000000000_0007'),
    reply: { report: { id: app, queue: 'default', state: 5, progress: 0.5, token: TOKEN } },
  },
  getClusterNodes: { call: ({ rm }) => rm.getClusterNodes(), reply: { nodes: [report] } },
  registerApplicationMaster: {
    call: ({ master }) => master.register({ host: 'sidecar', trackingUrl: '' }),
    reply: { maximum: resource, live: [container], queue: 'q', nmTokens, scheduledTypes: [0, 1] },
  },
  allocate: {
    call: ({ master }) => master.allocate(NO_ASKS),
    reply: {
      responseId: 2,
      allocated: [container],
      completed: [status],
      headroom: resource,
      updatedNodes: [report],
      nmTokens,
      amrmToken: TOKEN,
      refusals: [{ update: { version: 1, id, type: 0 } }],
    },
  },
  stopContainers: { call: ({ nm }) => nm.stopContainer(CONTAINER), reply: { failures } },
  getContainerStatuses: {
    call: ({ nm }) => nm.getContainerStatuses([CONTAINER]),
    reply: { statuses: [status], failures },
  },
};
