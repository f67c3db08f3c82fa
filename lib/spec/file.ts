import { isMap } from './collections.ts';
import { parseSpec } from './schema.ts';
import { formatIssue, SpecError, type SpecIssue } from './spec-error.ts';
import type { Spec } from './spec.ts';
import { readYaml } from './yaml.ts';
import { convertYarnfile } from './yarnfile/service.ts';

const SLIDER =
  'this is an Apache Slider file, which cannot be run as it is. Write a spec with a role for each component.';

/**
 * Reads a spec in YAML or JSON, or a Yarnfile that converts without loss. The notes are for the
 * user: what a Yarnfile says that has no effect here. Throws a `SpecError` that names lines.
 */
export function readSpecFile(text: string, fileName: string): { spec: Spec; notes: string[] } {
  const { data, lineOf } = readYaml(text, fileName);
  const locate = (issues: SpecIssue[]): SpecIssue[] =>
    issues.map((issue) => ({ ...issue, line: lineOf(issue.path) })).sort((a, b) => a.line - b.line);
  const parse = (document: unknown): Spec => {
    try {
      return parseSpec(document);
    } catch (error) {
      throw error instanceof SpecError ? error.in(fileName, locate) : error;
    }
  };

  if (!isMap(data) || 'roles' in data) return { spec: parse(data), notes: [] };
  if ('global' in data || ('schema' in data && isMap(data.components))) {
    throw new SpecError(locate([{ path: [], message: SLIDER }]), fileName);
  }
  if (!Array.isArray(data.components)) return { spec: parse(data), notes: [] };

  const { document, errors, losses, notes } = convertYarnfile(data);
  const refusals = [...errors, ...losses];
  if (refusals.length > 0) throw new SpecError(locate(refusals), fileName);
  return { spec: parse(document), notes: locate(notes).map((note) => formatIssue(note, fileName)) };
}
