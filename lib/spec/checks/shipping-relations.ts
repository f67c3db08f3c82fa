// The checks of `files` and `secrets` that involve other keys.
import { foldersOf } from '../read/file-names.ts';
import { byteLength } from '../schema/bounds.ts';
import { mapValues } from '../schema/collections.ts';
import { formatSpec } from '../schema/document.ts';
import { MAX_PRIORITY, MAX_SPEC_BYTES } from '../schema/limits.ts';
import { type FileSpec, portName, portVariable, type Spec } from '../spec.ts';
import type { Path, SpecIssue } from '../spec-error.ts';
import { quote } from '../wording.ts';

type Roles = Pick<Spec, 'env' | 'files' | 'roles'>;
type Files = Record<string, FileSpec>;

export const BY_URL = 'Put it on a server, and give its URL as "from", with its "sha256".';

/**
 * Finds files that clash with folders or overfill the spec, and secrets whose variable is taken.
 */
export function checkShipping(spec: Roles): SpecIssue[] {
  return [...checkFolders(spec), ...checkRoom(spec), ...checkSecrets(spec)];
}

/** Lists the app's `files` and then each role's, each with its path in the spec. */
export function fileMapsOf(spec: Roles): { path: Path; files: Files }[] {
  const ofRoles = Object.entries(spec.roles).map(([name, { files = {} }]) => ({
    path: ['roles', name, 'files'],
    files,
  }));
  return [{ path: ['files'], files: spec.files ?? {} }, ...ofRoles];
}

/**
 * Refuses a name that is both a file and a folder. An archive becomes a folder, so other files may
 * go inside it.
 */
function* checkFolders(spec: Roles): Generator<SpecIssue> {
  // Each of the app's files is looked at again for every role, and may be hundreds of folders deep.
  const folders = new Map<string, string[]>();
  for (const { path, files } of fileMapsOf(spec)) {
    const own = new Map(Object.entries(files));
    if (own.size === 0) continue;
    const merged = new Map([...Object.entries(spec.files ?? {}), ...own]);
    for (const name of merged.keys()) {
      if (!folders.has(name)) folders.set(name, foldersOf(name));
      const folder = folders
        .get(name)
        ?.find((each) => merged.has(each) && !merged.get(each)?.unpack);
      // A clash between two of the app's files is reported there, and not for each role again.
      const blamed = folder && [name, folder].find((each) => own.has(each));
      if (!blamed) continue;
      const message = `${quote(folder)} cannot be both a file and the folder of ${quote(name)}. Rename one.`;
      yield { path: [...path, blamed], message };
    }
  }
}

/**
 * Refuses a spec that its files make too large, and blames the largest file that travels with it.
 */
function* checkRoom(spec: Roles): Generator<SpecIssue> {
  const [largest] = fileMapsOf(spec)
    .flatMap(({ path, files }) =>
      Object.entries(files).map(([name, { text, base64 }]) => ({
        path: [...path, name],
        size: byteLength(text ?? base64 ?? ''),
      })),
    )
    .sort((a, b) => b.size - a.size);
  if (!largest?.size) return;
  const size = storedSize(spec);
  if (size <= MAX_SPEC_BYTES) return;
  const message = `is the largest file in a spec of ${Math.ceil(size / 1024)} KiB, and the limit is ${MAX_SPEC_BYTES / 1024} KiB. ${BY_URL}`;
  yield { path: largest.path, message };
}

/**
 * Measures a spec with priorities assigned, and in the longer of its two forms, since what GET
 * gives must fit a PUT.
 */
function storedSize(spec: Roles): number {
  const roles = mapValues(spec.roles, (role) => ({ ...role, priority: MAX_PRIORITY }));
  const stored = { name: '', cluster: '', ...spec, roles };
  return Math.max(...[stored, formatSpec(stored)].map((form) => byteLength(JSON.stringify(form))));
}

function* checkSecrets(spec: Roles): Generator<SpecIssue> {
  for (const [name, { secrets = {}, env, ports }] of Object.entries(spec.roles)) {
    for (const variable of Object.keys(secrets)) {
      const path = ['roles', name, 'secrets', variable];
      const port = ports.map(portName).find((each) => portVariable(each) === variable);
      if (port) {
        const message = `Herdwick sets this variable for the port ${quote(port)}. Choose another name.`;
        yield { path, message };
      } else if (Object.hasOwn(env, variable) || Object.hasOwn(spec.env, variable)) {
        const whose = Object.hasOwn(env, variable) ? "role's" : "app's";
        yield { path, message: `the ${whose} "env" sets this variable too. Keep one of the two.` };
      }
    }
  }
}
