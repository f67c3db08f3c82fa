import { type Conversion, convertFiles } from '../../lib/spec/convert/convert.ts';
import { printYaml } from '../../lib/spec/convert/print.ts';
import { readSpecFile } from '../../lib/spec/read/file.ts';
import { PLACEHOLDER } from '../../lib/spec/schema/placeholder.ts';
import { SpecError, type SpecIssue } from '../../lib/spec/spec-error.ts';

export function refusal(read: () => unknown): SpecError {
  try {
    read();
  } catch (error) {
    if (error instanceof SpecError) return error;
    throw error;
  }
  throw new Error('The input was accepted');
}

/** A document whose role `web` has these keys. */
export function app(web: object = {}, others: object = {}): Record<string, unknown> {
  return { name: 'shop', roles: { web: { command: 'serve', ...web }, ...others } };
}

/** Converts files given as data or as text. They are named `1.json`, `2.json` and so on. */
export function convert(files: unknown[], name?: string): Conversion {
  const texts = files.map((file, at) => ({
    text: typeof file === 'string' ? file : JSON.stringify(file, null, 2),
    fileName: `${at + 1}.json`,
  }));
  return convertFiles(texts, name);
}

/** The spec that the printed YAML stands for, once each placeholder is replaced with `run`. */
export function printedSpec(conversion: Conversion) {
  if (!conversion.document) throw new Error(JSON.stringify(conversion.errors));
  const text = printYaml(conversion.document, conversion).join('\n');
  return readSpecFile(text.replaceAll(PLACEHOLDER, 'run'), 'printed.yaml').spec;
}

export const lastKeys = (findings: SpecIssue[]) => findings.map(({ path }) => path.at(-1));
