/** The keys of resources.json. */

export const KEY = {
  priority: 'yarn.role.priority',
  instances: 'yarn.component.instances',
  memory: 'yarn.memory',
  vcores: 'yarn.vcores',
  uniqueNames: 'component.unique.names',
  policy: 'yarn.component.placement.policy',
  label: 'yarn.label.expression',
  escalateAfter: 'yarn.placement.escalate.seconds',
  limit: 'yarn.container.failure.threshold',
  perHost: 'yarn.node.failure.threshold',
  healthPercent: 'yarn.container.health.threshold.percent',
  healthFor: 'yarn.container.health.threshold.window.secs',
  healthAfter: 'yarn.container.health.threshold.init.delay.secs',
};

/** Slider reads these from `global` alone. */
export const GLOBAL_KEY = {
  days: 'yarn.container.failure.window.days',
  hours: 'yarn.container.failure.window.hours',
  minutes: 'yarn.container.failure.window.minutes',
  seconds: 'yarn.container.failure.window.seconds',
  shortLife: 'internal.container.failure.shortlife',
};

/** No other file of Slider's has these. */
export const SIZE_KEYS = [KEY.priority, KEY.instances];

const UNREAD = 'ignored: Slider does not use it either.';
const LOG_FILTER = 'log aggregation cannot be filtered. Remove it.';

export const NO_MASTER = 'ignored: there is no application master.';

export const NOTED = new Map([
  [
    'yarn.container.health.threshold.poll.frequency.secs',
    'ignored: health is checked at every change, with no polling.',
  ],
  [
    'yarn.resource.normalization.enabled',
    'ignored: the resource manager rounds memory up, and a role that asks for more than it grants waits.',
  ],
  ['yarn.resourcemanager.am.retry-count-window-ms', NO_MASTER],
  ['yarn.disks.count-per-instance', UNREAD],
  ['yarn.disk.size', UNREAD],
  ['yarn.resource-profile-name', UNREAD],
]);

export const LOST = new Map([
  ['yarn.log.include.patterns', LOG_FILTER],
  ['yarn.log.exclude.patterns', LOG_FILTER],
]);

export const RESOURCE_KEYS = [
  ...Object.values(KEY),
  ...Object.values(GLOBAL_KEY),
  ...NOTED.keys(),
  ...LOST.keys(),
];
