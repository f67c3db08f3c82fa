/** The keys that say what a container is given: `files` and `secrets`. */
import { z } from 'zod';
import { named, section } from './collections.ts';
import { MAX_NAME_LENGTH } from './limits.ts';
import type { FileSpec } from './spec.ts';
import { flag, text, word } from './values.ts';

function pathFault(path: string): string | undefined {
  const escapes = path.split('/').some((part) => ['', '.', '..'].includes(part));
  return escapes ? "a file's name must be a path inside the container's folder." : undefined;
}

const file: z.ZodType<FileSpec> = section({
  from: text.optional(),
  text: text.optional(),
  base64: text.optional(),
  sha256: word(/^[\da-f]{64}$/, 64, 'be 64 hexadecimal digits').optional(),
  unpack: flag.optional(),
  template: flag.optional(),
  executable: flag.optional(),
});

export const files = named(pathFault, file, '{ server.js: { from: ./server.js } }');

export const secretName = word(
  /^\w[\w.-]*$/,
  MAX_NAME_LENGTH,
  "be a secret's name: letters, digits, _ . and -",
);
