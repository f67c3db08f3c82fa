// Tells what a file is by its content.
import { isMap } from '../schema/collections.ts';
import { typed } from '../schema/values.ts';
import { RESOURCE_KEYS, SIZE_KEYS } from './slider/keys.ts';
import { TREE_KEYS } from './slider/tree.ts';

/** The kinds of file, each with the words that follow "this is" in a message. */
export const KINDS = {
  spec: 'a Herdwick spec',
  yarnfile: 'a Yarnfile',
  request: "a request to YARN Services' REST API, which changes a running service",
  resources: "an Apache Slider file, an application's resources.json",
  appConfig: "an Apache Slider file, an application's appConfig.json",
  internal: 'an Apache Slider file, the internal.json that Slider writes for itself',
  tree: 'an Apache Slider file, a configuration tree with no sizes or application settings',
  metainfo: "an Apache Slider file, a package's metainfo",
  kubernetes: 'a Kubernetes manifest',
  markdown: 'a Markdown page',
  xml: 'XML',
  other: 'neither a Yarnfile nor a Slider file',
};

export type Kind = keyof typeof KINDS;

const APP_CONFIG_KEY = /^(site\.|env\.|application\.def$|java_home$)/;
const YARNFILE_KEYS = ['launch_command', 'number_of_containers'];
const REQUEST_STATE = /^(FLEX|STOPPED|STARTED|CANCEL_UPGRADING|UPGRADING)$/i;

/** Tells the kind of a parsed file by its keys. */
export function kindOf(data: unknown): Kind {
  if (!isMap(data)) return 'other';
  if ('roles' in data) return 'spec';
  if (isRequest(data)) return 'request';
  const sliderSchema = typed(data.schema).includes('example.org/specification');
  if (Array.isArray(data.components) && !sliderSchema) return 'yarnfile';

  const sections = [data.global, ...(isMap(data.components) ? Object.values(data.components) : [])];
  const keys = sections.filter(isMap).flatMap((section) => Object.keys(section));
  // An appConfig.json may hold stray `yarn.*` keys, so the telling ones come first.
  if (keys.some((key) => SIZE_KEYS.includes(key))) return 'resources';
  if (keys.some((key) => APP_CONFIG_KEY.test(key))) return 'appConfig';
  if (keys.some((key) => key.startsWith('yarn.') && RESOURCE_KEYS.includes(key)))
    return 'resources';
  if (keys.some((key) => key.startsWith('internal.'))) return 'internal';
  const top = Object.keys(data);
  // A Yarnfile with no list of components is still one, and its converter says what is missing.
  if (!sliderSchema && [...top, ...keys].some((key) => YARNFILE_KEYS.includes(key)))
    return 'yarnfile';
  if (sliderSchema || (top.length > 0 && top.every((key) => TREE_KEYS.includes(key)))) {
    return 'tree';
  }
  if ('schemaVersion' in data && 'application' in data) return 'metainfo';
  return 'apiVersion' in data && 'kind' in data ? 'kubernetes' : 'other';
}

/** Recognises XML and Markdown. A YAML comment looks like a heading, so a heading is not enough. */
export function kindOfText(text: string): Kind | undefined {
  if (/^\s*<[?!a-z]/i.test(text)) return text.includes('<metainfo') ? 'metainfo' : 'xml';
  const page = /^\s*#{1,6} /.test(text) && /^(\|[ :]*-{3}|```)/m.test(text);
  return page ? 'markdown' : undefined;
}

/**
 * Whether a file only asks for a change of state. A saved service has a `state` too, but also says
 * what to run.
 */
function isRequest({ state, components = [], artifact }: Record<string, unknown>): boolean {
  if (!REQUEST_STATE.test(typed(state)) || !Array.isArray(components) || artifact) return false;
  return !components.some((each) => isMap(each) && (each.launch_command ?? each.artifact));
}
