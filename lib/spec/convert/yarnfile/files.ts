// Converts a component's `configuration.files`, each to the path that YARN Services gives it.
import type { FileSpec } from '../../spec.ts';
import { quote } from '../../wording.ts';
import { Derived, type Sketch } from '../sketch.ts';
import type { Field } from '../field.ts';
import { urlOfHadoopPath } from '../hadoop-path.ts';
import { type Properties, renderProperties, renderTemplate } from './file-text.ts';
import { FORMATS } from './formats.ts';
import type { Variables } from './variables.ts';

/** These are fetched as they are, into the container's folder. The others go in `conf`. */
const STATIC_TYPES = ['STATIC', 'ARCHIVE'];
const TYPES = [...Object.keys(FORMATS), 'TEMPLATE', ...STATIC_TYPES];

interface ConfigFile {
  file: Field;
  properties: Properties;
}

/**
 * Returns a role's `files`. `lists` are the service's and then the component's, and `taken` has the
 * files of the artifact.
 */
export function convertConfigFiles(lists: Field[], variables: Variables, taken: Sketch): Sketch {
  const files = new Map(Object.entries(taken));
  for (const configFile of merge(lists)) {
    const { file } = configFile;
    const type = file.get('type');
    if (!TYPES.includes(type.constant)) {
      const given = type.given ? `, not ${quote(type.value)}` : '';
      type.refuse(`must be one of ${TYPES.join(', ')}${given}.`);
      continue;
    }
    const name = pathOf(file);
    const content = name && contentOf(configFile, variables);
    if (!name || !content) continue;
    if (files.has(name)) file.lose(`another file goes to ${quote(name)} too. Rename one.`);
    else files.set(name, new Derived(content, file));
  }
  return Object.fromEntries(files);
}

/** A component's file replaces the service's with that `dest_file`, but inherits its properties. */
function merge(lists: Field[]): ConfigFile[] {
  const merged = new Map<string, ConfigFile>();
  for (const list of lists) {
    const own = new Set<string>();
    for (const file of list.items()) {
      file.expectKeys(['type', 'dest_file', 'src_file', 'properties', 'visibility']);
      const visibility = file.get('visibility');
      if (visibility.used) visibility.note('ignored: the driver decides how files are cached.');
      const key = destinationOf(file).text;
      if (key && own.has(key)) destinationOf(file).refuse('is used twice. Keep one of the files.');
      own.add(key);
      const inherited = merged.get(key)?.properties ?? [];
      const properties = new Map([...inherited, ...file.get('properties').entries()]);
      merged.set(key, { file, properties });
    }
  }
  return [...merged.values()];
}

function isStatic(file: Field): boolean {
  return STATIC_TYPES.includes(file.get('type').constant);
}

function destinationOf(file: Field): Field {
  const given = file.get('dest_file');
  return given.used || !isStatic(file) ? given : file.get('src_file');
}

function pathOf(file: Field): string | undefined {
  const given = file.get('dest_file');
  const last = destinationOf(file).text.split('/').at(-1);
  if (!last || last === '.' || last === '..') {
    given.refuse('must end in the name of a file, as in "dest_file": "app.xml".');
    return undefined;
  }
  const name = isStatic(file) ? last : `conf/${last}`;
  if (given.text.startsWith('/')) {
    given.lose(
      `a file cannot be mounted, so this one is only at ${quote(name)} in the container's folder. Give a bare name, and have the command read or copy it from there.`,
    );
  } else if (given.used && ![last, name].includes(given.text)) {
    given.note(`becomes ${quote(name)}, as YARN Services keeps only the last part of a path.`);
  }
  return name;
}

function contentOf({ file, properties }: ConfigFile, variables: Variables): FileSpec | undefined {
  const type = file.get('type').constant;
  const source = file.get('src_file');
  if (isStatic(file) || source.used) return fetched(file, properties);
  const spent = [...properties].map(([key, { text }]) => key.length + text.length);
  file.source.spend(spent.reduce((sum, length) => sum + length, destinationOf(file).text.length));
  if (type !== 'TEMPLATE') {
    return renderProperties(type as keyof typeof FORMATS, properties, variables, file);
  }
  const content = properties.get('content');
  if (content) return renderTemplate(content, properties, variables);
  file.refuse('has no content. Add "src_file", or a property named "content".');
  return undefined;
}

/** Converts a file that comes from `src_file`, which the container fetches by URL. */
function fetched(file: Field, properties: Properties): FileSpec | undefined {
  const type = file.get('type').constant;
  const source = file.get('src_file');
  for (const property of properties.values()) {
    property.lose('a file that is fetched takes no properties. Put this in the file itself.');
  }
  const from = urlOfHadoopPath(source);
  if (!from) return undefined;
  if (isStatic(file)) return { from, ...(type === 'ARCHIVE' && { unpack: true }) };
  source.lose(
    "this file is not read here, so YARN's variables in it are not translated: only env entries are filled in. Put its content in the Yarnfile, or make its type STATIC.",
  );
  return { from, template: true };
}
