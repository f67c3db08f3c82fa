// The kinds of config file that YARN Services writes from properties.
import type { Part } from './variables.ts';

/**
 * Writes properties as a file. A variable needs no escaping, as an instance's name has only
 * letters, digits, _ and -.
 */
type Format = (properties: [key: string, value: Part[]][]) => Part[];

/** The characters that XML 1.0 has no way to write. */
// eslint-disable-next-line no-control-regex -- control characters are its subject
export const NOT_IN_XML = /[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/;

const XML_ESCAPES: Record<string, string> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '\r': '&#13;',
};

const inXml = (text: string): string =>
  text.replace(/[&<>\r]/g, (found) => XML_ESCAPES[found] ?? '');

const byCode = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Java reads these files as Latin-1 or as UTF-8, so only ASCII means the same to every reader. */
const inProperties = (text: string, at: number): string =>
  text.replace(at === 0 ? /\\|^ /g : /\\/g, '\\$&').replace(/[^ -~]/g, byCode);

const propertyKey = (key: string): string =>
  key.replace(/[\\ =:#!]/g, '\\$&').replace(/[^ -~]/g, byCode);

/**
 * Escapes text for JSON and YAML. It adds the characters that YAML refuses or takes for line
 * breaks.
 */
const inQuotes = (text: string): string =>
  JSON.stringify(text)
    .slice(1, -1)
    .replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, byCode);

const escaped = (parts: Part[], escape: (text: string, at: number) => string): Part[] =>
  parts.map((part, at) => (typeof part === 'string' ? escape(part, at) : part));

const pair = (key: string, value: Part[]): Part[] => [
  `"${inQuotes(key)}": "`,
  ...escaped(value, inQuotes),
  '"',
];

const xml: Format = (properties) => [
  '<?xml version="1.0" encoding="UTF-8"?>\n<configuration>\n',
  ...properties.flatMap(([key, value]) => [
    `  <property><name>${inXml(key)}</name><value>`,
    ...escaped(value, inXml),
    '</value></property>\n',
  ]),
  '</configuration>\n',
];

/** The writer of each `type` of config file. */
export const FORMATS = {
  XML: xml,
  HADOOP_XML: xml,
  PROPERTIES: (properties) =>
    properties.flatMap(([key, value]) => [
      `${propertyKey(key)}=`,
      ...escaped(value, inProperties),
      '\n',
    ]),
  JSON: (properties) => [
    '{',
    ...properties.flatMap(([key, value], at) => [at > 0 ? ',\n  ' : '\n  ', ...pair(key, value)]),
    '\n}\n',
  ],
  YAML: (properties) =>
    properties.length > 0
      ? properties.flatMap(([key, value]) => [...pair(key, value), '\n'])
      : ['{}\n'],
} satisfies Record<string, Format>;
