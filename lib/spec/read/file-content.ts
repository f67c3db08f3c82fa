// Where a file's content comes from. No message here quotes it: a URL may hold a password.
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex } from '@noble/hashes/utils.js';
import { value } from '../schema/values.ts';
import type { FileSpec } from '../spec.ts';

/** The scheme of a URL. It has two characters or more, as one letter is a drive on Windows. */
const SCHEME = /^[a-z][a-z\d+.-]+:/i;

/**
 * Matches a URL of Azure's file systems, in which what comes before the `@` is a container of the
 * account, and no user.
 */
export const AZURE_CONTAINER = /^(abfs|wasb)s?:\/\/[\w$-]+@[^@/]*\//i;

/** Whether `from` is meant as a URL, rather than as a path on the user's machine. */
export function isUrl(from: string): boolean {
  return SCHEME.test(from);
}

/** Returns why a URL cannot be a file's `from`, or undefined if it can. */
export function urlFault(url: string): string | undefined {
  const rest = url.replace(SCHEME, '');
  if (!rest.startsWith('//')) {
    return 'is neither a URL nor a path. Start it like https://, hdfs:// or ./ for a local file.';
  }
  // Readers of http URLs skip further slashes before the user's name.
  const authority = /^https?:/i.test(url) ? /^[/\\]*[^/?#]*@/ : /^\/\/[^/?#]*@/;
  if (authority.test(rest) && !AZURE_CONTAINER.test(url)) {
    return 'has a user or a password, which everyone who reads the spec would see. Remove it, or have the command fetch the file with one of "secrets".';
  }
  if (/[\s\p{Cc}\p{Surrogate}]/u.test(url)) {
    return 'has a space or a control character. Encode it, as in %20.';
  }
  return URL.canParse(url) && rest.length > 2
    ? undefined
    : 'is not a valid URL. Write it like https://example.com/app.zip.';
}

/** Returns a URL's path with its escapes decoded. A `%` that starts none stands for itself. */
export function pathOf({ pathname }: URL): string {
  return pathname.replace(/(%[\da-f]{2})+/gi, (escapes) => {
    try {
      return decodeURIComponent(escapes);
    } catch {
      return escapes;
    }
  });
}

/** The schema of a file's `from`: a URL, or a local path. */
export const origin = value({ type: 'string', minLength: 1 }, (input, refuse) => {
  const from = typeof input === 'string' ? input.trim() : '';
  if (!from) return refuse('must be a URL, or a path such as ./server.js.');
  const fault = isUrl(from) && urlFault(from);
  return fault ? refuse(fault) : from;
});

/**
 * The schema of a file's `text`. Unlike an env value, it is bounded only by the size of the spec.
 */
export const fileText = value({ type: 'string' }, (input, refuse) => {
  if (typeof input !== 'string') return refuse('must be text. Put it in quotes, or after |.');
  if (!/[\0\p{Surrogate}]/u.test(input)) return input;
  return refuse('has a NUL character or half of a surrogate pair. Give such a file as "base64".');
});

/**
 * The schema of a file's `base64`. It accepts line breaks and missing padding, and tidies both away
 * so that drivers get neither.
 */
export const base64 = value({ type: 'string', contentEncoding: 'base64' }, (input, refuse) => {
  const fault = 'must be base64: letters, digits, + and /, with = only at the end.';
  if (typeof input !== 'string') return refuse(fault);
  try {
    return btoa(atob(input));
  } catch {
    return refuse(fault);
  }
});

/** The content of a file that travels with the spec. */
export function bytesOf({ text, base64 }: FileSpec): Uint8Array | undefined {
  if (text !== undefined) return new TextEncoder().encode(text);
  if (base64 === undefined) return undefined;
  return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}

/**
 * Returns the SHA-256 of some bytes, in hex. A spec is read synchronously on every platform, which
 * rules out Web Crypto.
 */
export function checksumOf(bytes: Uint8Array): string {
  return bytesToHex(sha256(bytes));
}
