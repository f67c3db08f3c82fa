// What the docs link to and tell people to type must exist.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import manifest from '../package.json' with { type: 'json' };
import { box } from './bin/workers.ts';

const INDEX = 'docs/README.md';
const MANUAL = readdirSync('docs', { recursive: true })
  .map((name) => `docs/${name}`)
  .filter((path) => path.endsWith('.md'));
const PAGES = ['README.md', ...['CONTRIBUTING.md'].filter(existsSync), ...MANUAL];
const FENCED = /^ *```.*?^ *```/gms;

const read = (path) => readFileSync(path, 'utf8');
const prose = (path) => read(path).replace(FENCED, '');
const found = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

const linksOf = (page) => found(prose(page), /\]\((?!https?:)([^)]+)\)/g);

/** The file that a link on the page leads to. */
const fileOf = (page, link) =>
  link.startsWith('#') ? page : join(dirname(page), link.split('#')[0]);

/** As GitHub makes them. */
const anchorsOf = (path) =>
  found(prose(path), /^#+ (.*)/gm).map((title) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

/** Lines of shell, and code within a sentence. */
const typed = PAGES.flatMap((page) => [
  ...found(read(page), /```sh\n(.*?)```/gs).flatMap((block) =>
    block.replaceAll('\\\n', '').split('\n'),
  ),
  ...found(prose(page), /`([^`]+)`/g),
]).map((line) => line.replace(/\s# .*/, ''));

test('every link leads somewhere', () => {
  const broken = PAGES.flatMap((page) =>
    linksOf(page)
      .filter((link) => {
        const path = fileOf(page, link);
        const anchor = link.split('#')[1];
        return !existsSync(path) || (anchor && !anchorsOf(path).includes(anchor));
      })
      .map((link) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("the README leads to the manual's first page, and that to every other", () => {
  expect(linksOf('README.md')).toContain(INDEX);
  const listed = [INDEX, ...linksOf(INDEX).map((link) => fileOf(INDEX, link))];
  expect(MANUAL.filter((page) => !listed.includes(page))).toEqual([]);
});

test('every npm script and every path of the project exists', () => {
  // What vitest is given is a filter.
  const all = typed.join('\n').replace(/(vitest run|--) .*/g, '');
  expect(found(all, /npm run (?:-s )?([\w:]+)/g).filter((name) => !manifest.scripts[name])).toEqual(
    [],
  );
  const paths = found(
    all,
    /(?:^|\s)((?:bin|examples|infra|lib|functions|test)\/[\w./-]*)(?=\s|$)/g,
  );
  expect(paths).toContain('examples/shop.yaml');
  expect(paths.filter((path) => !existsSync(path))).toEqual([]);
});

test('the bin has every command and option', async () => {
  const helps = new Map();
  const helpOf = async (...words) => {
    if (!helps.has(words.join())) helps.set(words.join(), await box.herdwick(...words, '--help'));
    return helps.get(words.join()).stdout;
  };
  const calls = typed.flatMap((line) =>
    found(line, /(?:^|npx |\(|[|&] |=\S+ )herdwick +([a-z][^|&;)]*)/g),
  );
  expect(calls.length).toBeGreaterThan(50);
  const unknown = [];
  for (const call of calls) {
    const [command, sub] = call.split(/\s+/);
    const nested = /^[a-z]+$/.test(sub ?? '') && (await helpOf(command)).includes('\nCommands:');
    const words = nested ? [command, sub] : [command];
    const help = await helpOf(...words);
    const options = found(call, /\s(--?[a-z][\w-]*)/g);
    const known = options.every((option) => new RegExp(`\\s${option}[\\s,]`).test(help));
    if (!known || !help.startsWith(`Usage: herdwick ${words.join(' ')}`)) unknown.push(call);
  }
  expect(unknown).toEqual([]);
});
