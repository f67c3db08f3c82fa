// An esbuild plugin that puts the text of each `.sh` file into the bundle, in the place of the URL
// that `shellSource` would read. A bundle then needs no file beside it.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const CALL = /(?<=(?<!`)shellSource\(\s*)new URL\('([^']+\.sh)', import\.meta\.url\)/g;

/** Returns the source of the file at `path`, with the text of its `.sh` files in it. */
export function withShellInlined(source, path) {
  const textOf = (_, file) => JSON.stringify(readFileSync(join(dirname(path), file), 'utf8'));
  return source.replace(CALL, textOf);
}

export const inlineShell = {
  name: 'inline-shell',
  setup(build) {
    build.onLoad({ filter: /lib\/drivers\/.*\.ts$/ }, ({ path }) => {
      return { contents: withShellInlined(readFileSync(path, 'utf8'), path), loader: 'ts' };
    });
  },
};
