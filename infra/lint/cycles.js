// The lint rule against import cycles. Imports of types count too, as they tangle a reader just the same.
import { existsSync, readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import ts from 'typescript';
import { onImports } from './layers.js';

const imports = new Map();

function importsOf(path) {
  if (!imports.has(path)) {
    const source = /\.tsx?$/.test(path) && existsSync(path) ? readFileSync(path, 'utf8') : '';
    const names = ts.preProcessFile(source).importedFiles.map(({ fileName }) => fileName);
    const own = names.filter((name) => name.startsWith('.'));
    imports.set(
      path,
      own.map((name) => resolve(dirname(path), name)),
    );
  }
  return imports.get(path);
}

/** The chain of imports that leads from one file to another, if any does. */
function chain(from, to, seen) {
  if (from === to) return [to];
  if (seen.has(from)) return undefined;
  seen.add(from);
  for (const next of importsOf(from)) {
    const rest = chain(next, to, seen);
    if (rest) return [from, ...rest];
  }
}

export const cycles = {
  create(context) {
    const seen = new Set();
    return onImports(context, (node, path) => {
      const names = chain(path, context.filename, seen)?.map((each) => basename(each));
      if (names) context.report({ node, message: `This closes a cycle: ${names.join(' -> ')}.` });
    });
  },
};
