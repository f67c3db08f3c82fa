// Finds, measures and fills in references, by which a spec names other instances' addresses.
import { mergedEnv, piecesOf } from '../checks/self-references.ts';
import { type FileSpec, portName, type RoleSpec, type Spec } from '../spec.ts';
import { byteLength } from './bounds.ts';

/** `${db-0.sql}` names one peer's port. `${db.sql}` has no index, and names the whole role's. */
export interface Reference {
  role: string;
  index?: number;
  port: string;
}

type Roles = Pick<Spec, 'env' | 'files' | 'roles'>;
type Resolve = (reference: Reference) => string;

const IN_COMMAND = /\$\{([\w-]+)\.([\w-]+)\}/g;
const OR_ESCAPE = new RegExp(String.raw`\$\$\{|${IN_COMMAND.source}`, 'g');

/** A variable, a template or a word of the command, as far as its length goes. */
export interface Text {
  kind: 'variable' | 'file' | 'command';
  /** The name of the variable or the file. It is empty for a command. */
  name: string;
  /** The text's length without its references. */
  bytes: number;
  /** Each reference in the text and how often it occurs, keyed by its written form. */
  mentions: Map<string, { reference: Reference; times: number }>;
}

type Measure = Pick<Text, 'bytes' | 'mentions'>;

/**
 * A cache of each spec's measured texts, by kind and content. Every role has the app's texts, which
 * are thus scanned only once.
 */
const measures = new WeakMap<Roles, Record<Text['kind'], Map<string, Measure>>>();

/** Measures every text of the role's launch in which references are filled in, and expands none. */
export function textsOf(spec: Roles, role: string): Text[] {
  const own = roleNamed(spec, role);
  if (!own) throw new Error(`The spec has no role named ${role}`);
  const known = measures.get(spec) ?? { variable: new Map(), file: new Map(), command: new Map() };
  measures.set(spec, known);
  const textOf = (kind: Text['kind'], name: string, written: string): Text => {
    const found = known[kind].get(written) ?? measure(spec, kind, written);
    known[kind].set(written, found);
    return { kind, name, ...found };
  };
  return [
    ...Object.entries(mergedEnv(spec, own)).map(([name, value]) => textOf('variable', name, value)),
    ...Object.entries({ ...spec.files, ...own.files }).flatMap(([path, { template, text }]) =>
      template && text ? textOf('file', path, text) : [],
    ),
    ...[own.command].flat().map((word) => textOf('command', '', word)),
  ];
}

function measure(spec: Roles, kind: Text['kind'], written: string): Measure {
  const mentions: Text['mentions'] = new Map();
  const count: Resolve = (reference) => {
    const key = formatReference(reference);
    const mention = mentions.get(key);
    if (mention) mention.times += 1;
    else mentions.set(key, { reference, times: 1 });
    return '';
  };
  const rest =
    kind === 'variable'
      ? expandValue(written, count)
      : (kind === 'file' ? expandTemplate : expandCommand)(spec, written, count);
  return { bytes: byteLength(rest), mentions };
}

/** The distinct references that the role's launch needs, from its env, command and templates. */
export function referencesOf(spec: Roles, role: string): Reference[] {
  const found = new Map<string, Reference>();
  for (const { mentions } of textsOf(spec, role)) {
    for (const [key, { reference }] of mentions) found.set(key, reference);
  }
  return [...found.values()];
}

export interface Expanded {
  command: string | string[];
  env: Record<string, string>;
  /** For each variable that names itself, the text around the places of its inherited value. */
  extend?: Record<string, string[]>;
  files: Record<string, FileSpec>;
}

/** What a container of the role runs: its command, and its merged env and files, with references replaced. */
export function expandRole(spec: Roles, role: string, resolve: Resolve): Expanded {
  const own = roleNamed(spec, role);
  if (!own) throw new Error(`The spec has no role named ${role}`);
  const written = Object.entries(mergedEnv(spec, own));
  const env = written.map(([name, value]) => [name, expandValue(value, resolve)] as const);
  const extend = written.flatMap(([name, value]) => {
    const pieces = piecesOf(name, value);
    return pieces.length > 1 ? [[name, pieces.map((piece) => expandValue(piece, resolve))]] : [];
  });
  const expand = (text: string): string => expandCommand(spec, text, resolve);
  const files = Object.entries({ ...spec.files, ...own.files }).map(([path, file]) => {
    // The checksum is of the text as written, and was checked when the spec was read.
    const { text, sha256, ...rest } = file;
    if (!file.template || !text) return [path, file] as const;
    return [path, { text: expandTemplate(spec, text, resolve), ...rest }] as const;
  });
  return {
    files: Object.fromEntries(files),
    command: typeof own.command === 'string' ? expand(own.command) : own.command.map(expand),
    env: Object.fromEntries(env),
    ...(extend.length > 0 && { extend: Object.fromEntries(extend) }),
  };
}

/**
 * Fills in the references of an env value, and turns `$${` into `${`. All that has the form of a
 * reference counts as one, so that a slip in one can be refused.
 */
export function expandValue(value: string, resolve: Resolve): string {
  return value.replace(OR_ESCAPE, (_, peer?: string, port?: string) =>
    peer && port ? resolve(toReference(peer, port)) : '${',
  );
}

/**
 * Fills in the references of a command. Shells and scripts have their own uses for `${a.b}` and
 * `$$`, so only real ports are touched.
 */
export function expandCommand(spec: Roles, text: string, resolve: Resolve): string {
  return text.replace(IN_COMMAND, (written, peer: string, port: string) => {
    const reference = toReference(peer, port);
    const real = roleNamed(spec, reference.role)?.ports.some((each) => portName(each) === port);
    return real ? resolve(reference) : written;
  });
}

/**
 * Fills in the references of a template as in a command, except that `$${` hides one. That escape
 * is kept, for the driver to turn into `${`.
 */
export function expandTemplate(spec: Roles, text: string, resolve: Resolve): string {
  return text.replace(OR_ESCAPE, (written) => expandCommand(spec, written, resolve));
}

/** Writes a reference as a spec has it, such as `${db-0.sql}`. */
export function formatReference(reference: Reference): string {
  return `\${${peerOf(reference)}.${reference.port}}`;
}

/** The instance that a reference names or, for a list, the role. */
export function peerOf({ role, index }: Reference): string {
  return index === undefined ? role : `${role}-${index}`;
}

/** Looks up a role by name. It never finds what every object inherits, such as `constructor`. */
export function roleNamed(spec: Roles, name: string): RoleSpec | undefined {
  return Object.hasOwn(spec.roles, name) ? spec.roles[name] : undefined;
}

/**
 * Makes a reference from its two written parts. `peer` is an instance, such as `db-0`, or a role.
 */
export function toReference(peer: string, port: string): Reference {
  const [, role, index] = /^(.+)-(\d+)$/.exec(peer) ?? [];
  return role ? { role, index: Number(index), port } : { role: peer, port };
}
