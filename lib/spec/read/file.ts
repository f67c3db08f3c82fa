// Turns the text of a user's file into a checked spec, with a line number for each issue.
import { Field } from '../convert/field.ts';
import { type Kind, kindOf, KINDS } from '../convert/kind.ts';
import { Source } from '../convert/source.ts';
import { convertYarnfile } from '../convert/yarnfile/service.ts';
import { isMap } from '../schema/collections.ts';
import { parseSpec } from '../schema/parse.ts';
import { isUnwritten } from '../schema/placeholder.ts';
import type { Spec } from '../spec.ts';
import { formatIssue, SpecError, type SpecIssue } from '../spec-error.ts';
import { embedLocalFiles, type ReadLocal } from './local-files.ts';

const CONVERT =
  'It holds no commands. Make a spec with `herdwick convert resources.json [appConfig.json]`, and write them in.';

const NOT_RUNNABLE: Partial<Record<Kind, string>> = {
  resources: CONVERT,
  appConfig: CONVERT,
  internal: CONVERT,
  tree: CONVERT,
  request: "Give the service's Yarnfile, and resize the app with `herdwick flex`.",
};

const NO_COMMAND =
  "a component runs its image's own command, which the Yarnfile does not hold. Make a spec with `herdwick convert`, and write it in.";

const LOSSY = 'to go on without what cannot be carried over, use `herdwick convert --lossy`.';

/**
 * Reads a spec in YAML or JSON, or a Yarnfile that converts without loss. The notes are for the
 * user: what a Yarnfile says that has no effect here. Throws a `SpecError` that names lines.
 * Without `readLocal`, a file with a local `from` is refused.
 */
export function readSpecFile(
  text: string,
  fileName: string,
  readLocal?: ReadLocal,
): { spec: Spec; notes: string[] } {
  const source = new Source(text, fileName);
  const locate = (issues: SpecIssue[]): SpecIssue[] =>
    issues
      .map((issue) => ({ ...issue, line: source.lineOf(issue.path) }))
      .sort((a, b) => a.line - b.line);
  const parse = (written: unknown): Spec => {
    const { document, issues } = readLocal
      ? embedLocalFiles(written, readLocal)
      : { document: written, issues: [] };
    try {
      const spec = parseSpec(document);
      if (issues.length === 0) return spec;
    } catch (error) {
      if (!(error instanceof SpecError)) throw error;
      throw error.in(fileName, (found) => locate([...issues, ...found]));
    }
    throw new SpecError(locate(issues), fileName);
  };

  const kind = kindOf(source.data);
  if (NOT_RUNNABLE[kind]) source.fail(`this is ${KINDS[kind]}. ${NOT_RUNNABLE[kind]}`);
  if (kind !== 'yarnfile') return { spec: parse(withoutSchemaKey(source.data)), notes: [] };

  const document = convertYarnfile(Field.root(source));
  const errors = source.findings('error');
  const refusals = locate([...errors, ...source.findings('loss')]);
  if (refusals.length > 0) {
    if (errors.length === 0) refusals.push({ path: [], message: LOSSY });
    throw new SpecError(refusals, fileName);
  }
  if (Object.values(document?.roles ?? {}).some(({ command }) => isUnwritten(command))) {
    source.fail(NO_COMMAND);
  }
  const notes = source.findings('note').map((note) => formatIssue(note, fileName));
  return { spec: parse(document), notes };
}

/** Drops the `$schema` key, which only tells an editor where a JSON file's schema is. */
function withoutSchemaKey(data: unknown): unknown {
  if (!isMap(data)) return data;
  const { $schema, ...rest } = data;
  return rest;
}
