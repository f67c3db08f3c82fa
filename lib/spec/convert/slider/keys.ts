// The keys of resources.json.

/** The keys that are carried over. A component's own value wins over that of `global`. */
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

/** The keys by which resources.json is known, as no other file of Slider's has them. */
export const SIZE_KEYS = [KEY.priority, KEY.instances];

const UNREAD = 'ignored: Slider does not use it either.';
const LOG_FILTER = 'log aggregation cannot be filtered. Remove it.';

/** The note on any setting of Slider's application master. */
export const NO_MASTER = 'ignored: there is no application master.';

/** The keys that can be left out with no loss, each with its note. */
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

/** The keys that cannot be carried over, each with its reason. */
export const LOST = new Map([
  ['yarn.log.include.patterns', LOG_FILTER],
  ['yarn.log.exclude.patterns', LOG_FILTER],
]);

/** Every key that Slider reads from resources.json. */
export const RESOURCE_KEYS = [
  ...Object.values(KEY),
  ...Object.values(GLOBAL_KEY),
  ...NOTED.keys(),
  ...LOST.keys(),
];
