import { Field } from './convert/field.ts';
import { type Kind, kindOf, KINDS } from './convert/kind.ts';
import { Source } from './convert/source.ts';
import { parseSpec } from './schema.ts';
import { formatIssue, SpecError, type SpecIssue } from './spec-error.ts';
import type { Spec } from './spec.ts';
import { convertYarnfile } from './yarnfile/service.ts';

const CONVERT =
  'It holds no commands. Make a spec with `herdwick convert resources.json [appConfig.json]`, and write them in.';

const NOT_RUNNABLE: Partial<Record<Kind, string>> = {
  resources: CONVERT,
  appConfig: CONVERT,
  internal: CONVERT,
  tree: CONVERT,
  request: "Give the service's Yarnfile, and resize the app with `herdwick flex`.",
};

const LOSSY = 'to go on without what cannot be carried over, use `herdwick convert --lossy`.';

/**
 * Reads a spec in YAML or JSON, or a Yarnfile that converts without loss. The notes are for the
 * user: what a Yarnfile says that has no effect here. Throws a `SpecError` that names lines.
 */
export function readSpecFile(text: string, fileName: string): { spec: Spec; notes: string[] } {
  const source = new Source(text, fileName);
  const locate = (issues: SpecIssue[]): SpecIssue[] =>
    issues
      .map((issue) => ({ ...issue, line: source.lineOf(issue.path) }))
      .sort((a, b) => a.line - b.line);
  const parse = (document: unknown): Spec => {
    try {
      return parseSpec(document);
    } catch (error) {
      throw error instanceof SpecError ? error.in(fileName, locate) : error;
    }
  };

  const kind = kindOf(source.data);
  if (NOT_RUNNABLE[kind]) source.fail(`this is ${KINDS[kind]}. ${NOT_RUNNABLE[kind]}`);
  if (kind !== 'yarnfile') return { spec: parse(source.data), notes: [] };

  const document = convertYarnfile(Field.root(source));
  const errors = source.findings('error');
  const refusals = locate([...errors, ...source.findings('loss')]);
  if (refusals.length > 0) {
    if (errors.length === 0) refusals.push({ path: [], message: LOSSY });
    throw new SpecError(refusals, fileName);
  }
  const notes = source.findings('note').map((note) => formatIssue(note, fileName));
  return { spec: parse(document), notes };
}
