// Renders the content of a config file that the Yarnfile itself holds.
import type { FileSpec } from '../../spec.ts';
import { quote } from '../../wording.ts';
import type { Field } from '../field.ts';
import { FORMATS, NOT_IN_XML } from './formats.ts';
import {
  NOT_SUBSTITUTED,
  type Part,
  PER_CONTAINER,
  type Variables,
  split,
  uses,
  WORK_DIR,
} from './variables.ts';

export type Properties = Map<string, Field>;

/** Returns a file that lists the properties in one of the `FORMATS`. */
export function renderProperties(
  type: keyof typeof FORMATS,
  properties: Properties,
  variables: Variables,
  file: Field,
): FileSpec {
  const entries = [...properties].flatMap(([key, field]): [string, Part[]][] => {
    const value = fill(textOf(field), field, variables);
    const texts = [key, ...value.filter((part) => typeof part === 'string')];
    if (!type.endsWith('XML') || !texts.some((text) => NOT_IN_XML.test(text)))
      return [[key, value]];
    field.lose('XML cannot hold a control character. Remove it.');
    return [];
  });
  return fileOf(FORMATS[type](entries), file);
}

/**
 * Returns a file made of the property `content`, in which `${key}` and `{{key}}` name the others.
 */
export function renderTemplate(
  content: Field,
  properties: Properties,
  variables: Variables,
): FileSpec {
  const text = textOf(content).replace(
    /\$\{([^{}]+)\}|\{\{([^{}]+)\}\}/g,
    (written, braced?: string, doubled?: string) => {
      const name = braced ?? doubled ?? '';
      const property = properties.get(name);
      if (!property || property === content) return written;
      if (braced && (variables.known.has(name) || variables.env.has(name))) return written;
      content.source.spend(textOf(property).length);
      return textOf(property);
    },
  );
  return fileOf(fill(text, content, variables), content);
}

function textOf(field: Field): string {
  if (typeof field.value === 'string') return field.value;
  field.refuse('must be text. Put it in quotes, or write "" for none.');
  return '';
}

/**
 * Fills in YARN's variables. Any other `${…}` is the application's own, as in log4j's files, and
 * stays.
 */
function fill(text: string, field: Field, { env, known, late }: Variables): Part[] {
  const partsOf = (written: string, name = ''): Part[] => {
    const value = known.get(name);
    if (value !== undefined) return [value];
    const variable = PER_CONTAINER.get(name);
    const parts = late.get(name) ?? (variable && [{ variable }]);
    // A template knows neither the folder nor an inherited value that only the command extends.
    if (parts && !uses(parts, WORK_DIR) && !uses(parts, name)) return parts;
    if (env.has(name) || NOT_SUBSTITUTED.test(name) || [WORK_DIR, 'LOG_DIR'].includes(name)) {
      field.lose(
        `Herdwick has no value for ${quote(written)} in a file. Write the value in its place.`,
      );
    }
    return [written];
  };
  return split(text, (written, name) => {
    const parts = partsOf(written, name);
    // Counted as they are filled in, since variables can multiply a small file.
    for (const part of parts) field.source.spend(typeof part === 'string' ? part.length : 1);
    return parts;
  });
}

/**
 * Joins parts into a file. It is a template only if it has to be, so that text stays as it was
 * written.
 */
function fileOf(parts: Part[], origin: Field): FileSpec {
  if (parts.every((part) => typeof part === 'string')) return { text: parts.join('') };
  let [text, literal] = ['', ''];
  const escaped = (): string => literal.replaceAll('${', () => '$${');
  for (const part of parts) {
    if (typeof part === 'string') literal += part;
    else {
      if (literal.endsWith('$')) {
        origin.lose('a template cannot have $ just before a variable. Put something between them.');
      }
      [text, literal] = [`${text}${escaped()}\${${part.variable}}`, ''];
    }
  }
  return { text: text + escaped(), template: true };
}
