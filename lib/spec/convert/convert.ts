// Turns a Yarnfile, or the files of a Slider application, into a Herdwick document.
import type { SpecDocument } from '../schema/parse.ts';
import { SpecError } from '../spec-error.ts';
import { Field } from './field.ts';
import { type Kind, kindOf, kindOfText, KINDS } from './kind.ts';
import { convertSlider } from './slider/application.ts';
import { type Finding, type Severity, Source } from './source.ts';
import { convertYarnfile } from './yarnfile/service.ts';

/** The result of converting an app's files: a document, and all that was found on the way. */
export interface Conversion {
  from: 'YARN Services' | 'Apache Slider';
  /** The document, without the settings that `losses` name. There is none after errors. */
  document?: SpecDocument;
  errors: Finding[];
  losses: Finding[];
  notes: Finding[];
}

const WANTED = "Give a Yarnfile, or Slider's resources.json with or without its appConfig.json.";

const ADVICE: Partial<Record<Kind, string>> = {
  spec: 'It needs no converting: give it to `herdwick apply`.',
  request: "Convert the service's Yarnfile, and resize the app with `herdwick flex`.",
  appConfig: 'It holds no sizes, so give the resources.json with it.',
  internal: 'Leave it out, and give the resources.json.',
  metainfo: 'Give the resources.json, then take the commands from here.',
};

/**
 * Converts one app's files. Throws a `SpecError` if one cannot be read, or is of the wrong kind.
 */
export function convertFiles(
  files: { text: string; fileName: string }[],
  name?: string,
): Conversion {
  const sources = files.map(({ text, fileName }) => open(text, fileName));
  const main = sources.find(({ kind }) => kind === 'yarnfile' || kind === 'resources');
  let appConfig: Source | undefined;
  for (const { source, kind } of sources) {
    if (source === main?.source) continue;
    // An appConfig.json that sets little has nothing to be known by.
    const fits = main?.kind === 'resources' && (kind === 'appConfig' || kind === 'tree');
    if (fits && !appConfig) appConfig = source;
    else if (main && (fits || ['yarnfile', 'resources', 'appConfig'].includes(kind))) {
      const other = `${main.source.fileName} is ${KINDS[main.kind]}`;
      source.fail(`this is ${KINDS[kind]}, and ${other}. Convert one app at a time.`);
    } else source.fail(misfit(kind));
  }
  if (!main) throw new SpecError([{ path: [], message: WANTED }]);

  const root = Field.root(main.source);
  const document =
    main.kind === 'yarnfile'
      ? convertYarnfile(root, name)
      : convertSlider(root, appConfig && Field.root(appConfig), name);
  const all = (severity: Severity): Finding[] =>
    [main.source, appConfig].flatMap((source) => source?.findings(severity) ?? []);
  const errors = all('error');
  return {
    from: main.kind === 'yarnfile' ? 'YARN Services' : 'Apache Slider',
    ...(errors.length === 0 && { document }),
    errors,
    losses: all('loss'),
    notes: all('note'),
  };
}

/**
 * Parses a file, and tells its kind. One that is XML or Markdown is refused as that, not as bad
 * YAML.
 */
function open(text: string, fileName: string): { source: Source; kind: Kind } {
  const textKind = kindOfText(text);
  try {
    const source = new Source(text, fileName);
    const kind = kindOf(source.data);
    return { source, kind: kind === 'other' ? (textKind ?? kind) : kind };
  } catch (error) {
    if (!textKind || !(error instanceof SpecError)) throw error;
    throw new SpecError([{ path: [], message: misfit(textKind) }], fileName);
  }
}

function misfit(kind: Kind): string {
  return `this is ${KINDS[kind]}. ${ADVICE[kind] ?? WANTED}`;
}
